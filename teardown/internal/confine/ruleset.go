package confine

import (
	"path/filepath"

	"github.com/acpdrive/acpdrive/teardown/internal/landlock"
)

const (
	read      = landlock.ReadFile | landlock.ReadDir
	overwrite = landlock.WriteFile | landlock.Truncate
	write     = overwrite | landlock.RemoveDir | landlock.RemoveFile | landlock.MakeDir | landlock.MakeRegular |
		landlock.MakeSocket | landlock.MakeFIFO | landlock.MakeSymlink | landlock.Refer

	// makeDevice is granted nowhere: with it, root could make a node for a disk
	// in its workspace and write to that.
	makeDevice = landlock.MakeChar | landlock.MakeBlock
)

// sharedMemory is where the C library keeps POSIX semaphores and shared memory.
const sharedMemory = "/dev/shm"

// devices are the only parts of /dev that are open. /dev/tty is the tree's own
// terminal, if it makes one: a leader starts with none. A grant needs an inode
// that exists, so new pseudo-terminals cannot be had without the whole of /dev/pts.
var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts"}

// system is readable under the rule for reads. /etc/resolv.conf is often a link
// into /run.
var system = []string{
	"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/usr", "/opt", "/nix/store", "/gnu/store",
	"/etc", "/etc/resolv.conf", "/proc", "/sys",
}

// Ruleset returns as much of the rules as a kernel with that ABI can enforce,
// for a process with the environment env. It is nil if that is nothing.
func Ruleset(rules Rules, abi int, folders Folders, env []string) *landlock.Ruleset {
	r := &landlock.Ruleset{Signals: rules.Signals && abi >= landlock.ABISignals}
	if abi < landlock.ABIRefer || !rules.Writes && !rules.Reads {
		if !r.Signals {
			return nil
		}
		return r
	}
	grant := func(access landlock.Access, optional bool, paths ...string) {
		for _, path := range paths {
			r.Grants = append(r.Grants, landlock.Grant{Path: []byte(path), Access: access, Optional: optional})
		}
	}
	if rules.Writes {
		r.Denied = write | makeDevice
	} else {
		// Any rule on files refuses moves between folders, unless it grants them.
		r.Denied = landlock.Refer
		grant(landlock.Refer, false, "/")
	}
	if abi < landlock.ABITruncate {
		r.Denied &^= landlock.Truncate
	}
	grant(read|write, false, folders.Writable...)
	grant(landlock.ReadFile|overwrite, true, devices...)
	grant(landlock.ReadFile|overwrite|landlock.MakeRegular|landlock.RemoveFile, true, sharedMemory)
	if rules.Reads {
		r.Denied |= read
		grant(read, false, folders.Readable...)
		grant(read, true, system...)
		grant(landlock.ReadFile, true, gitSettings(env)...)
	}
	return r
}

// gitSettings are the user's files that git gives up on if it cannot read
// them. Its credentials are not among them.
func gitSettings(env []string) []string {
	var paths []string
	if home := lookup(env, "HOME"); filepath.IsAbs(home) {
		paths = append(paths, filepath.Join(home, ".gitconfig"))
	}
	if config := xdgDir(env, "XDG_CONFIG_HOME", ".config"); config != "" {
		for _, name := range []string{"config", "ignore", "attributes"} {
			paths = append(paths, filepath.Join(config, "git", name))
		}
	}
	return paths
}
