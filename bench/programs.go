package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const restateVersion = "1.8.1"

// programDir is a temporary folder with every program that a run starts.
type programDir string

func (d programDir) path(program string) string { return filepath.Join(string(d), program) }

func (d programDir) fill(s settings) error {
	if slices.ContainsFunc(s.systems, isTarry) {
		if err := d.addTarry(s.tarryBinary); err != nil {
			return err
		}
	}
	if slices.Contains(s.systems, restate) {
		if err := d.addRestate(); err != nil {
			return err
		}
	}
	if slices.Contains(s.systems, dbos) {
		return d.build(".", "./peers/dbosapp")
	}
	return nil
}

func (d programDir) addTarry(binary string) error {
	if binary == "" {
		return d.build("..", "./cmd/tarry")
	}
	return d.link("tarry", binary)
}

func (d programDir) addRestate() error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	prefix := filepath.Join(cache, "tarry-bench", "restate-"+restateVersion)
	platform := "restate-server-linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	binary := filepath.Join(prefix, "node_modules", "@restatedev", platform, "bin", "restate-server")
	if _, err := os.Stat(binary); err != nil {
		log.Println("installing Restate", restateVersion)
		install := exec.Command("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund",
			"--prefix", prefix, "@restatedev/restate-server@"+restateVersion)
		if err := runToEnd(install); err != nil {
			return err
		}
	}
	if err := d.link("restate-server", binary); err != nil {
		return err
	}
	return d.build(".", "./peers/restateapp")
}

func (d programDir) link(program, binary string) error {
	absolute, err := filepath.Abs(binary)
	if err != nil {
		return err
	}
	if _, err := exec.LookPath(absolute); err != nil {
		return err
	}
	return os.Symlink(absolute, d.path(program))
}

func (d programDir) build(module, pkg string) error {
	program := filepath.Base(pkg)
	log.Println("building", program)
	cmd := exec.Command("go", "build", "-o", d.path(program), pkg)
	cmd.Dir = module
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	return runToEnd(cmd)
}

func runToEnd(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
