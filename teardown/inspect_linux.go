package teardown

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
)

func readRealm() (realm, error) {
	if err := checkProc(); err != nil {
		return realm{}, err
	}
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return realm{}, err
	}
	namespace, err := os.Readlink("/proc/self/ns/pid")
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // a kernel without them has one
		return realm{}, err
	}
	return realm{Boot: string(bytes.TrimSpace(boot)), Namespace: namespace}, nil
}
