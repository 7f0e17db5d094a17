package expr

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// JavaScript runs in child processes of this same program. QuickJS cannot be
// interrupted inside its own built-ins, and only a process can always be
// stopped. A child has none of the server's variables or memory.

const (
	workerVariable = "TARRY_JAVASCRIPT_WORKER"

	maxQueueTime = 30 * time.Second
	killGrace    = 250 * time.Millisecond // for the VM to stop by itself
	idleLife     = 10 * time.Second
	// A worker that has returned this much is replaced, to give its memory back.
	largeResultBytes = 4 << 20
)

// ErrBusy says that no VM could be had. The template is not at fault, so try again.
var ErrBusy = errors.New("no JavaScript engine is free")

const tooSlow = thrown("it ran past its time limit")

type job struct {
	Bytecode  []byte
	Limit     time.Duration
	Arguments []any // of the prelude's function
}

type jobResult struct {
	Text, Thrown string
	Spent        time.Duration
}

// Whatever program holds this package, a test too, can serve as its worker.
func init() {
	if os.Getenv(workerVariable) != "" {
		serveJobs(os.Stdin, os.Stdout)
		os.Exit(0)
	}
}

// serveJobs returns when its parent has gone, or has no more use for it.
func serveJobs(in io.Reader, out io.Writer) {
	// The parent's graceful stop may still need it. On Windows, an ignored Ctrl-C would end it.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM)
	jobs, results := gob.NewDecoder(in), gob.NewEncoder(out)
	for result := (jobResult{}); results.Encode(result) == nil; { // the first says that it is ready
		var next job
		if jobs.Decode(&next) != nil {
			return
		}
		began := time.Now()
		watchdog := time.AfterFunc(next.Limit+killGrace, func() { os.Exit(1) })
		text, err := runInVM(next)
		watchdog.Stop()
		if result = (jobResult{Text: text, Spent: time.Since(began)}); err != nil {
			result.Thrown = err.Error()
		}
	}
}

type worker struct {
	cmd     *exec.Cmd
	jobs    *gob.Encoder
	results *gob.Decoder
	retire  *time.Timer
}

func startWorker() (*worker, error) {
	program, err := os.Executable()
	if runtime.GOOS == "linux" {
		program, err = "/proc/self/exe", nil // still this version, after the file is upgraded
	}
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program)
	cmd.Args, cmd.Env = []string{"tarry-javascript"}, []string{workerVariable + "=1", "GOMAXPROCS=1", "TZ=UTC"}
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	w := &worker{cmd: cmd, jobs: gob.NewEncoder(in), results: gob.NewDecoder(out)}
	if err := w.results.Decode(new(jobResult)); err != nil {
		w.stop()
		return nil, err
	}
	return w, nil
}

func (w *worker) stop() {
	_ = w.cmd.Process.Kill()
	_ = w.cmd.Wait()
}

// pool bounds the workers, and so their memory. There are more seats than
// cores, so that a few endless expressions do not hold up the rest.
type pool struct {
	seats chan struct{}
	mu    sync.Mutex
	idle  []*worker
}

var workers = sync.OnceValue(func() *pool { return &pool{seats: make(chan struct{}, min(runtime.GOMAXPROCS(0)+2, 16))} })

func (p *pool) take() (w *worker, isNew bool, err error) {
	p.mu.Lock()
	for w == nil && len(p.idle) > 0 {
		if last := p.idle[len(p.idle)-1]; last.retire.Stop() {
			w = last
		}
		p.idle = p.idle[:len(p.idle)-1]
	}
	p.mu.Unlock()
	if w != nil {
		return w, false, nil
	}
	w, err = startWorker()
	return w, true, err
}

func (p *pool) put(w *worker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w.retire = time.AfterFunc(idleLife, w.stop)
	p.idle = append(p.idle, w)
}

// run calls the prelude's function with the expression and these arguments, and
// returns how long that took.
func (e *Expression) run(limit time.Duration, arguments ...any) (string, time.Duration, error) {
	if limit <= 0 {
		return "", 0, tooSlow
	}
	p := workers()
	select {
	case p.seats <- struct{}{}:
		defer func() { <-p.seats }()
	case <-time.After(maxQueueTime):
		return "", 0, ErrBusy
	}
	for {
		w, isNew, err := p.take()
		if err != nil {
			return "", 0, fmt.Errorf("%w: %w", ErrBusy, err)
		}
		var result jobResult
		began := time.Now()
		if err = w.jobs.Encode(job{e.bytecode, limit, arguments}); err == nil {
			err = w.results.Decode(&result)
		}
		if err != nil || result.Thrown != "" && result.Spent > killGrace/10 || len(result.Text) > largeResultBytes {
			w.stop()
		} else {
			p.put(w)
		}
		switch spent := time.Since(began); {
		case err == nil && result.Thrown == "":
			return result.Text, result.Spent, nil
		case result.Spent >= limit, err != nil && spent >= limit:
			return "", spent, tooSlow
		case err == nil:
			return "", result.Spent, thrown(result.Thrown)
		case isNew: // an older one may have been killed while it was idle
			return "", spent, thrown("it crashed the JavaScript engine")
		}
	}
}
