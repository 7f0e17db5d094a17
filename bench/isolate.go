package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"

	"golang.org/x/sys/unix"
)

// programsVariable hands the programDir to the isolated half of a run.
const programsVariable = "BENCH_PROGRAMS"

// prepareAndIsolate gets the programs ready, and then replaces this process with
// a copy in a new network namespace. It returns only on failure.
func prepareAndIsolate(s settings) error {
	unshare, err := exec.LookPath("unshare")
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "tarry-bench-programs-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := programDir(dir).fill(s); err != nil {
		return err
	}

	args := []string{unshare, "--net"}
	if os.Geteuid() != 0 {
		// Not --map-root-user: PostgreSQL refuses root, and there would be no other user.
		args = append(args, "--map-current-user", "--keep-caps")
	}
	args = slices.Concat(args, []string{self}, os.Args[1:])
	return unix.Exec(unshare, args, append(os.Environ(), programsVariable+"="+dir))
}

func raiseLoopback() error {
	if err := requireIsolation(); err != nil {
		return err
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return os.NewSyscallError("bringing loopback up", unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request))
}

func requireIsolation() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, each := range interfaces {
		if each.Flags&net.FlagUp != 0 && each.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("refusing to run while the network interface %s is up", each.Name)
		}
	}
	return nil
}
