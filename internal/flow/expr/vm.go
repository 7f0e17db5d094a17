package expr

import (
	_ "embed" // for the prelude
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"modernc.org/quickjs"
)

// Limits of JavaScript.
const (
	// MaxTime is shared by all that one Renderer evaluates.
	MaxTime   = 2 * time.Second
	MaxMemory = 128 << 20

	maxCallDepth = 3000 // enough to read and write the deepest JSON that is let in
)

//go:embed prelude.js
var preludeSource string

var prelude = sync.OnceValues(func() ([]byte, error) { return compile(preludeSource) })

func compile(source string) ([]byte, error) {
	vm, err := quickjs.NewVM()
	if err != nil {
		return nil, err
	}
	defer vm.Close()
	vm.SetMemoryLimit(MaxMemory)
	return vm.Compile(source, quickjs.EvalGlobal)
}

func (e *Expression) compile() (err error) {
	e.bytecode, err = compile(fmt.Sprintf("(function (%s) { 'use strict'; return (%s\n) })", strings.Join(e.roots(), ","), e.Source))
	if syntax, ok := errors.AsType[*quickjs.Error](err); ok {
		return notJavaScript(e.Source, syntax.Message)
	}
	return err
}

// thrown is an expression's own failure, as a clause.
type thrown string

func (t thrown) Error() string { return string(t) }

func runInVM(j job) (text string, err error) {
	defer func() {
		if crash := recover(); crash != nil {
			err = thrown(fmt.Sprint("the JavaScript engine gave up: ", crash))
		}
	}()
	setUp, err := prelude()
	if err != nil {
		return "", err
	}
	vm, err := quickjs.NewVM()
	if err != nil {
		return "", err
	}
	defer vm.Close()
	vm.SetMemoryLimit(MaxMemory)
	vm.SetMaxStackSize(maxCallDepth)
	if _, err := vm.EvalBytecode(setUp); err != nil {
		return "", err
	}
	function, err := vm.EvalBytecodeValue(j.Bytecode)
	if err != nil {
		return "", err
	}
	defer function.Free()
	if err := vm.SetEvalTimeout(j.Limit); err != nil {
		return "", err
	}
	value, err := vm.Call("$evaluate", append([]any{function}, j.Arguments...)...)
	if err != nil {
		return "", explain(err)
	}
	text, _ = value.(string)
	return text, nil
}

func explain(err error) thrown {
	const mostBytes = 500
	switch text := err.Error(); {
	case text == "InternalError: out of memory", text == "null", text == "": // with no memory left, not even for the error
		return thrown(fmt.Sprintf("it needs more than %d MiB of memory", MaxMemory>>20))
	case len(text) > mostBytes:
		return thrown(strings.ToValidUTF8(text[:mostBytes], "") + "…")
	default:
		return thrown(text)
	}
}

// hasLongNumbers reports whether JSON may hold a number that a double would
// round. Without one, the VM can parse it much faster.
func hasLongNumbers(raw []byte) bool {
	const safeDigits = 15
	digits := 0
	for _, b := range raw {
		switch {
		case b >= '0' && b <= '9':
			if digits++; digits > safeDigits {
				return true
			}
		case b != '.':
			digits = 0
		}
	}
	return false
}
