package teardown

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"
)

const (
	// receiptVersion changes only when an older reader would misjudge a
	// receipt. Fields may be added without it: readers ignore unknown ones.
	receiptVersion = 1
	maxReceiptSize = 64 << 10
)

// receiptData is the stored format. It holds no argument, directory or
// environment value, since any of them can be a prompt or a secret.
type receiptData struct {
	Version int       `json:"version"`
	Marker  marker    `json:"marker"`
	Command string    `json:"command"` // for people: wrappers exec, so it proves nothing
	Created time.Time `json:"created"`
	realm
	Owner         storedIdentity `json:"owner"`
	Leader        storedIdentity `json:"leader,omitzero"` // absent until the spawn
	KeepSurvivors bool           `json:"keepSurvivors,omitzero"`
}

// realm is the space in which an identity means something.
type realm struct {
	Boot      string `json:"boot"`
	Namespace string `json:"namespace,omitzero"`
}

// storedIdentity is an identity under the names that the format fixes.
type storedIdentity struct {
	PID    int    `json:"pid"`
	Start  uint64 `json:"start"`
	Unique uint64 `json:"unique,omitzero"`
}

// readReceipt reads the receipt called id from f, if it can be trusted to say
// which processes to signal.
func readReceipt(f *os.File, id string) (receiptData, error) {
	info, err := f.Stat()
	if err != nil {
		return receiptData{}, err
	}
	if !info.Mode().IsRegular() {
		return receiptData{}, errors.New("the receipt is not a regular file")
	}
	if err := checkReceiptOwner(f, info); err != nil {
		return receiptData{}, err
	}
	text, err := io.ReadAll(io.LimitReader(f, maxReceiptSize+1))
	if err != nil {
		return receiptData{}, err
	}
	return parseReceipt(text, id)
}

func parseReceipt(text []byte, id string) (receiptData, error) {
	if len(text) > maxReceiptSize {
		return receiptData{}, fmt.Errorf("the receipt is corrupt: larger than %d KiB", maxReceiptSize>>10)
	}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	var data receiptData
	// The version is read alone: a newer format may have changed any other field.
	var head struct {
		Version int `json:"version"`
	}
	err := json.Unmarshal(text, &head)
	if err == nil && head.Version > receiptVersion {
		return receiptData{}, fmt.Errorf("the receipt has format %d and this release reads up to %d: use a newer one", head.Version, receiptVersion)
	}
	if err == nil {
		err = json.Unmarshal(text, &data)
	}
	if err == nil {
		err = data.validate(id)
	}
	if err != nil {
		return receiptData{}, fmt.Errorf("the receipt is corrupt: %w", err)
	}
	return data, nil
}

func (d receiptData) validate(id string) error {
	switch _, tree := d.Marker.split(); {
	case d.Version != receiptVersion:
		return errors.New("no format version")
	case id == "" || tree != id:
		return errors.New("its marker does not match its file name")
	case d.Boot == "":
		return errors.New("no boot id")
	case !d.Owner.valid():
		return errors.New("no valid owner")
	case d.Leader != storedIdentity{} && !d.Leader.valid():
		return errors.New("its leader is not valid")
	}
	return nil
}

// valid rules out the numbers that kill(2) reads as a group or as everyone,
// also after they are cut to the kernel's 32 bits.
func (id storedIdentity) valid() bool { return id.PID > 0 && id.PID <= math.MaxInt32 }
