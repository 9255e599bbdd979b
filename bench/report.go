package main

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
)

// table has a column for each result and a row for each contender.
func table(results []result) string {
	var b strings.Builder
	var rows []string
	b.WriteString("| |")
	for _, r := range results {
		fmt.Fprintf(&b, " %s |", r.title)
		for _, c := range r.contenders {
			if !slices.Contains(rows, c.name) {
				rows = append(rows, c.name)
			}
		}
	}
	fmt.Fprintf(&b, "\n|---|%s\n", strings.Repeat("--:|", len(results)))
	for _, name := range rows {
		fmt.Fprintf(&b, "| %s |", name)
		for _, r := range results {
			fmt.Fprintf(&b, " %s |", r.cell(name))
		}
		b.WriteString("\n")
	}
	return b.String()
}

func (r result) cell(name string) string {
	i := slices.IndexFunc(r.contenders, func(c contender) bool { return c.name == name })
	if i < 0 {
		return ""
	}
	cell := fmt.Sprintf(r.unit.format, r.medians[i])
	if ratio, ok := r.lead(i); ok && r.contenders[i].ours {
		cell += fmt.Sprintf(" (%.2f×)", ratio)
	}
	return cell
}

func footer(rounds int, peers []string) string {
	text := fmt.Sprintf("Medians of %d rounds on %s.\n", rounds, machine())
	if len(peers) > 0 {
		text += "Peers: " + strings.Join(peers, ", ") + ".\n"
	}
	return text
}

func machine() string {
	cpu := "an unnamed processor"
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if m := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(info); m != nil {
		cpu = string(m[1])
	}
	return fmt.Sprintf("%d cores of %s, %s/%s, %s", runtime.NumCPU(), cpu, runtime.GOOS, runtime.GOARCH, runtime.Version())
}

// versions lists the groups' peers as they were compiled in.
func versions(groups []group) []string {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		return nil
	}
	var list []string
	for _, dep := range build.Deps {
		if slices.ContainsFunc(groups, func(g group) bool { return slices.Contains(g.modules, dep.Path) }) {
			list = append(list, dep.Path+" "+dep.Version)
		}
	}
	return list
}
