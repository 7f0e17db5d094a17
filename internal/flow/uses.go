package flow

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tarry/tarry/internal/flow/expr"
	"github.com/tarry/tarry/internal/jsonio"
)

// The names in scope beside the steps and the placeholders.
const (
	triggerName = "trigger"
	inputName   = "$json"
	runName     = "$run"
	itemName    = "$item"
	indexName   = "$index"
	waitIDName  = "$waitId"
	statusName  = "$status"
)

var (
	triggerParts = []string{"payload", "metadata"}
	stepParts    = []string{"payload", "metadata", "status", "error"}
	waitParts    = []string{"payload", "metadata", "status", "error", "calls", "request", "pending", "received", "approved", "expected"}
)

func (s *Step) parts() []string {
	if s.Kind == KindWait {
		return waitParts
	}
	return stepParts
}

func (p *parser) checkUses() {
	for _, u := range p.uses {
		for _, e := range u.template.Expressions {
			for _, name := range e.Placeholders {
				if fault := u.placeholderFault(name); fault != "" {
					p.in(u.node, "%s", fault)
				}
			}
			for _, path := range e.Reads {
				if len(p.list) == maxFaults {
					return
				}
				if fault := p.readFault(u.site, path); fault != "" {
					p.in(u.node, "%s", fault)
				}
			}
		}
	}
}

func (s site) inAsk() bool { return s.block.nearest((*Block).isAsk) != nil }

func (s site) placeholderFault(name string) string {
	switch {
	case !s.sent:
		return expr.OnlyInRequests(name)
	case name == expr.Party && !s.inNotify:
		return "$party is the party whom a notify addresses, so it works only there"
	case name == expr.OwnURL && !s.inNotify && !s.inAsk():
		return `$callbackUrl works only in a wait's "notify" and in its "ask" steps`
	case name == expr.CallbackURL && !s.inAsk():
		return `callbackUrl() works only in a wait's "ask" steps; in "notify", use $callbackUrl`
	}
	return ""
}

func (p *parser) readFault(at site, path expr.Path) string {
	switch name := path[0]; name {
	case inputName:
		return ""
	case triggerName:
		return partFault(path, triggerParts)
	case runName:
		return partFault(path, []string{"id"})
	case itemName, indexName:
		return unless(at.block.nearest((*Block).isItem) != nil, name+` works only in the steps of an "each"`)
	case waitIDName:
		return unless(at.inNotify || at.inAsk(), name+` works only in a wait's "notify" and in its "ask" steps`)
	case statusName:
		return unless(at.inNotify, name+` works only in a wait's "notify"; elsewhere, use STEP.status`)
	}
	target := p.flow.steps[path[0]]
	switch {
	case target == nil:
		return fmt.Sprintf("%q %s", path[0], jsonio.UnknownName(path[0], "name", p.namesAt(at)))
	case at.beforeRun:
		return fmt.Sprintf("%q has not run yet when this is evaluated; use trigger", target.ID)
	}
	if why := at.hidden(target); why != "" {
		return fmt.Sprintf("%q is out of scope here: %s", target.ID, why)
	}
	return partFault(path, target.parts())
}

func unless(allowed bool, fault string) string {
	if allowed {
		return ""
	}
	return fault
}

func partFault(path expr.Path, parts []string) string {
	if len(path) < 2 || slices.Contains(parts, path[1]) {
		return ""
	}
	fault := path[:2].String() + " " + jsonio.UnknownName(path[1], "part of "+path[0], parts)
	if parts[0] == "payload" {
		fault += "; its data is in " + path[0] + ".payload"
	}
	return fault
}

func (p *parser) namesAt(at site) []string {
	names := []string{triggerName, inputName, runName}
	if at.block.nearest((*Block).isItem) != nil {
		names = append(names, itemName, indexName)
	}
	for _, id := range slices.Sorted(maps.Keys(p.flow.steps)) {
		if at.hidden(p.flow.steps[id]) == "" {
			names = append(names, id)
		}
	}
	return names
}

// hidden says why a step cannot have one finished instance here, or returns "".
func (s site) hidden(target *Step) string {
	// Climb from both to the list of steps that they share.
	holder, targetSide, inLoop := target, (*Block)(nil), (*Step)(nil)
	for !s.block.within(holder.In) {
		if targetSide, holder = holder.In, holder.In.Owner; targetSide.isLoop() {
			inLoop = holder
		}
	}
	index, ownSide := s.index, (*Block)(nil)
	for block := s.block; block != holder.In; block = block.outer() {
		index, ownSide = block.Owner.Index, block
	}

	inHandler := ownSide != nil && ownSide.Role == RoleHandler
	switch {
	case holder.Index > index:
		return "it runs later"
	case holder.Index < index, inHandler && (targetSide == nil || targetSide.Role != RoleHandler):
	case targetSide == nil:
		return "it has not finished yet"
	case ownSide == nil, ownSide.Role != targetSide.Role:
		return "it runs later"
	default:
		return fmt.Sprintf("it is in another %s of %q", targetSide.Role, holder.ID)
	}
	if inLoop != nil {
		return fmt.Sprintf("it is inside the loop %q; use %s.payload", inLoop.ID, inLoop.ID)
	}
	return ""
}

// checkOrigin refuses early what expr.Slots.CheckOrigin would refuse in every run.
func (p *parser) checkOrigin(n *node, request []expr.Member) {
	i := slices.IndexFunc(request, func(member expr.Member) bool { return member.Name == "url" })
	if i < 0 || request[i].Value.Template == nil || request[i].Value.Template.MayCarrySecrets() {
		return
	}
	if usesPlaceholder(&expr.Value{Members: request}, expr.Secret) {
		p.in(n.child("url"), expr.NeedsLiteralOrigin)
	}
}

func usesPlaceholder(v *expr.Value, name string) bool {
	if v.Template != nil {
		return slices.ContainsFunc(v.Template.Expressions, func(e *expr.Expression) bool { return slices.Contains(e.Placeholders, name) })
	}
	return slices.ContainsFunc(v.Members, func(member expr.Member) bool { return usesPlaceholder(member.Value, name) }) ||
		slices.ContainsFunc(v.Elements, func(element *expr.Value) bool { return usesPlaceholder(element, name) })
}
