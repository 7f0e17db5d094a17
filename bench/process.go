package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	stopTimeout  = time.Minute
	logTailBytes = 2000
)

// process is a server that can be stopped and started again.
type process struct {
	command []string
	env     []string // all that it gets, so that the shell's settings change no figure
	logPath string
	stdout  io.Writer // default: the log

	running *os.Process
	exited  chan struct{}
}

func (p *process) start() error {
	logFile, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer logFile.Close()

	cmd := exec.Command(p.command[0], p.command[1:]...)
	cmd.Env = append([]string{"TMPDIR=" + os.TempDir()}, p.env...)
	cmd.Stdout, cmd.Stderr = logFile, logFile
	if p.stdout != nil {
		cmd.Stdout = p.stdout
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	p.running, p.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	return nil
}

func (p *process) kill() {
	if p.running != nil {
		_ = p.running.Kill()
		<-p.exited
	}
}

func (p *process) shutDown() error {
	if err := p.running.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-p.exited:
		return nil
	case <-time.After(stopTimeout):
		return fmt.Errorf("the server still runs %s after SIGTERM", stopTimeout)
	}
}

func (p *process) logTail() []byte {
	text, _ := os.ReadFile(p.logPath)
	return text[max(0, len(text)-logTailBytes):]
}
