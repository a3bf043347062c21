package receipt

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

const (
	// version changes only when an older reader would misjudge a
	// receipt. Fields may be added without it: readers ignore unknown ones.
	version = 1
	MaxSize = 64 << 10
)

// UnknownBoot stands for a boot id that the system did not give. The identities
// beside it may be from any boot.
const UnknownBoot = "unknown"

// Data is the stored format. It holds no argument, working directory or
// environment value, since any of them can be a prompt or a secret.
type Data struct {
	Version int         `json:"version"`
	Marker  proc.Marker `json:"marker"`
	Command string      `json:"command"` // for people: wrappers exec, so it proves nothing
	Created time.Time   `json:"created"`
	proc.Realm
	Owner         proc.Identity `json:"owner"`
	Leader        proc.Identity `json:"leader,omitzero"` // absent until the spawn
	Host          proc.Identity `json:"host,omitzero"`   // present if the owner is a keeper
	Label         string        `json:"label,omitzero"`
	KeepSurvivors bool          `json:"keepSurvivors,omitzero"`
	TempDir       string        `json:"tempDir,omitzero"` // a confined tree's own
}

// Read reads the receipt called id from f, if it can be trusted to say
// which processes to signal.
func Read(f *os.File, id string) (Data, error) {
	info, err := f.Stat()
	if err != nil {
		return Data{}, err
	}
	if !info.Mode().IsRegular() {
		return Data{}, errors.New("the receipt is not a regular file")
	}
	if err := checkOwner(f, info); err != nil {
		return Data{}, err
	}
	text, err := io.ReadAll(io.LimitReader(f, MaxSize+1))
	if err != nil {
		return Data{}, err
	}
	return Parse(text, id)
}

func Parse(text []byte, id string) (Data, error) {
	if len(text) > MaxSize {
		return Data{}, fmt.Errorf("the receipt is corrupt: larger than %d KiB", MaxSize>>10)
	}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	var data Data
	// The version is read alone: a newer format may have changed any other field.
	var head struct {
		Version int `json:"version"`
	}
	err := json.Unmarshal(text, &head)
	if err == nil && head.Version > version {
		return Data{}, fmt.Errorf("the receipt has format %d and this release reads up to %d: use a newer one", head.Version, version)
	}
	if err == nil {
		err = json.Unmarshal(text, &data)
	}
	if err == nil {
		err = data.validate(id)
	}
	if err != nil {
		return Data{}, fmt.Errorf("the receipt is corrupt: %w", err)
	}
	return data, nil
}

func (d Data) validate(id string) error {
	switch _, tree := d.Marker.Split(); {
	case d.Version != version:
		return errors.New("no format version")
	case id == "" || tree != id:
		return errors.New("its marker does not match its file name")
	case d.Boot == "":
		return errors.New("no boot id")
	case !validPID(d.Owner):
		return errors.New("no valid owner")
	case d.Leader != proc.Identity{} && !validPID(d.Leader):
		return errors.New("its leader is not valid")
	}
	return nil
}

// validPID rules out the numbers that kill(2) reads as a group or as everyone,
// also after they are cut to the kernel's 32 bits.
func validPID(id proc.Identity) bool { return id.PID > 0 && id.PID <= math.MaxInt32 }
