package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30

	clockTick = 10 * time.Millisecond // the unit of times in /proc
)

// usage is what some processes hold now, and the processor time they have used.
type usage struct {
	memoryBytes int64
	cpu         time.Duration
}

// usageOf counts the processes and their descendants. Memory is the proportional
// set size, which counts PostgreSQL's shared buffers once, not once per backend.
func usageOf(pids ...int) usage {
	var total usage
	for _, pid := range pids {
		dir := "/proc/" + strconv.Itoa(pid)
		descendants := usageOf(childrenOf(dir)...)
		total.memoryBytes += kibField(dir+"/smaps_rollup", "Pss")*kib + descendants.memoryBytes
		total.cpu += cpuTimeOf(dir) + descendants.cpu
	}
	return total
}

func childrenOf(procDir string) []int {
	var children []int
	lists, _ := filepath.Glob(procDir + "/task/*/children")
	for _, list := range lists {
		for child := range strings.FieldsSeq(readText(list)) {
			children = append(children, int(parseCount(child)))
		}
	}
	return children
}

// cpuTimeOf is user and system time, with that of children which have exited.
func cpuTimeOf(procDir string) time.Duration {
	const firstTimeField, timeFields = 11, 4 // counted from after the command's name
	stat := readText(procDir + "/stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) < firstTimeField+timeFields {
		return 0
	}
	var ticks int64
	for _, field := range fields[firstTimeField:][:timeFields] {
		ticks += parseCount(field)
	}
	return time.Duration(ticks) * clockTick
}

// diskUse splits a folder's bytes into stored data and write-ahead log.
func diskUse(dir string, isLog func(path string) bool) (dataBytes, logBytes int64, err error) {
	err = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist) && path != dir: // removed by the running server
		case err != nil:
			return err
		case !info.Mode().IsRegular():
		case isLog(strings.TrimPrefix(path, dir)):
			logBytes += info.Size()
		default:
			dataBytes += info.Size()
		}
		return nil
	})
	return dataBytes, logBytes, err
}

func requireDisk(dir string) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	if stat.Type == unix.TMPFS_MAGIC {
		return fmt.Errorf("%s is in memory, where a sync is free; set TMPDIR to a folder on disk", dir)
	}
	return nil
}

func describeMachine() string {
	processor := field("/proc/cpuinfo", "model name")
	if processor == "" {
		processor = runtime.GOARCH
	}
	return fmt.Sprintf("%d cores of %s, %.0f GiB of memory, Linux %s, %s",
		runtime.NumCPU(), processor, float64(kibField("/proc/meminfo", "MemTotal"))*kib/gib,
		strings.TrimSpace(readText("/proc/sys/kernel/osrelease")), runtime.Version())
}

// field reads from a file of "name: value" lines.
func field(path, name string) string {
	for line := range strings.Lines(readText(path)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func kibField(path, name string) int64 {
	return parseCount(strings.TrimSuffix(field(path, name), " kB"))
}

// readText is empty for a process that has just exited.
func readText(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

func parseCount(digits string) int64 {
	count, _ := strconv.ParseInt(digits, 10, 64)
	return count
}
