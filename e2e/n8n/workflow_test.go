package n8n_test

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/tarry/tarry/internal/testkit"
)

const tarryType = "n8n-nodes-tarry.tarry"

type object = map[string]any

// rig is one test's own Tarry, and its credential in the shared n8n.
type rig struct {
	t          *testing.T
	n8n        *instance
	tarry      *testkit.Process
	credential object // nil to leave the nodes without one
}

func newRig(t *testing.T, tarryArgs ...string) *rig {
	t.Helper()
	r := &rig{t: t, n8n: sharedN8N(t)}
	r.tarry = testkit.StartProcess(t, testkit.ProcessOptions{Args: tarryArgs})
	r.connect(object{"url": r.tarry.URL + "/", "apiKey": testkit.Key})
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the end of n8n's log:\n" + tail(r.n8n.log()))
		}
	})
	return r
}

func (r *rig) call(method, path string, body any) testkit.Reply {
	r.t.Helper()
	return r.n8n.call(r.t, method, path, body)
}

func (r *rig) addCredential(name, kind string, fields object) object {
	r.t.Helper()
	made := data[object](r.call(http.MethodPost, "/rest/credentials", object{"name": name, "type": kind, "data": fields}))
	return object{"id": made["id"], "name": name}
}

// connect sets the credential of the Tarry nodes in later workflows.
func (r *rig) connect(fields object) {
	r.t.Helper()
	r.credential = r.addCredential("Tarry account", "tarryApi", fields)
}

// node is a node as it is in a workflow's JSON.
type node object

// stock makes one of n8n's own nodes. Its parameters are formatted as by fmt.Sprintf.
func stock(name, kind string, version float64, parameters string, args ...any) node {
	return node{"name": name, "type": "n8n-nodes-base." + kind, "typeVersion": version, "parameters": json.RawMessage(fmt.Sprintf(parameters, args...))}
}

func tarryNode(name, parameters string, args ...any) node {
	return stock(name, "", 1, parameters, args...).with("type", tarryType)
}

func (n node) with(setting string, value any) node {
	n[setting] = value
	return n
}

func noOp(name string) node { return stock(name, "noOp", 1, `{}`) }

// split makes an item of each entry of the request's "items".
func split(name string) node { return stock(name, "splitOut", 1, `{"fieldToSplitOut": "body.items"}`) }

func post(name, url, jsonBody string) node {
	return stock(name, "httpRequest", 4.2, `{"method": "POST", "url": %q, "sendBody": true, "specifyBody": "json", "jsonBody": %q}`, url, jsonBody)
}

// workflow is a workflow in n8n.
type workflow struct {
	*rig
	id, path string
	draft    string   // the version that is not published yet
	seen     []string // its executions that the test has found
}

var link = regexp.MustCompile(`(\w+)(?::(\d))? > (\w+)`)

// build saves a workflow that begins at a webhook named Start, unless a node has that name.
// Links are "From > To", or "From:1 > To" for a later output, separated by commas.
func (r *rig) build(links string, nodes ...node) *workflow {
	r.t.Helper()
	if !slices.ContainsFunc(nodes, func(n node) bool { return n["name"] == "Start" }) {
		nodes = append([]node{stock("Start", "webhook", 2, `{"httpMethod": "POST", "path": %q}`, rand.Text())}, nodes...)
	}
	for i, n := range nodes {
		n["id"], n["webhookId"], n["position"] = rand.Text(), rand.Text(), []int{272 * i, 0}
	}
	connections := map[string]map[string][][]object{}
	for _, match := range link.FindAllStringSubmatch(links, -1) {
		output, _ := strconv.Atoi(match[2])
		outputs := connections[match[1]]["main"]
		for len(outputs) <= output {
			outputs = append(outputs, []object{})
		}
		outputs[output] = append(outputs[output], object{"node": match[3], "type": "main", "index": 0})
		connections[match[1]] = map[string][][]object{"main": outputs}
	}
	settings := object{"executionOrder": "v1", "timezone": "Asia/Kolkata"}
	return r.save(encode(object{"name": r.t.Name(), "nodes": nodes, "connections": connections, "settings": settings, "pinData": object{}}))
}

// save imports a workflow as the editor does: under a new id, and with the credential selected in its Tarry nodes.
func (r *rig) save(source string) *workflow {
	r.t.Helper()
	var definition object
	if err := json.Unmarshal([]byte(source), &definition); err != nil {
		r.t.Fatal(err)
	}
	delete(definition, "id")
	w := &workflow{rig: r}
	for _, entry := range definition["nodes"].([]any) {
		switch n := entry.(object); {
		case n["type"] == tarryType && r.credential != nil:
			n["credentials"] = object{"tarryApi": r.credential}
		case n["name"] == "Start":
			w.path, _ = n["parameters"].(object)["path"].(string)
		}
	}
	saved := data[struct{ ID, VersionID string }](r.call(http.MethodPost, "/rest/workflows", definition))
	w.id, w.draft = saved.ID, saved.VersionID
	return w
}

func (w *workflow) publish() *workflow {
	w.t.Helper()
	if w.draft != "" {
		w.call(http.MethodPost, "/rest/workflows/"+w.id+"/activate", object{"versionId": w.draft})
		w.draft = ""
	}
	return w
}

// run publishes the workflow, and posts to its webhook.
func (w *workflow) run(body string) *execution {
	w.t.Helper()
	w.publish()
	eventually(w.t, func() error {
		if reply := w.tarry.Answer(w.n8n.url+"/webhook/"+w.path, body); reply.Status != http.StatusOK {
			return fmt.Errorf("the webhook answers %d %s", reply.Status, reply.Body)
		}
		return nil
	})
	return w.nextExecution()
}

// nextExecution waits for an execution that the test has not seen yet.
func (w *workflow) nextExecution() (found *execution) {
	w.t.Helper()
	eventually(w.t, func() error {
		list := w.call(http.MethodGet, "/rest/executions?filter="+url.QueryEscape(encode(object{"workflowId": w.id})), nil)
		for _, listed := range data[struct{ Results []struct{ ID string } }](list).Results {
			if !slices.Contains(w.seen, listed.ID) {
				w.seen, found = append(w.seen, listed.ID), &execution{rig: w.rig, id: listed.ID}
				return nil
			}
		}
		return errors.New("the workflow has no new execution")
	})
	return found
}
