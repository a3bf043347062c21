package teardown

import "errors"

// KeeperMain turns this process into a keeper if it was started as one.
func KeeperMain() {}

func (s *system) startKept(launch, marker, func(), Options) (*Process, error) {
	return nil, errors.New("the keeper is not built yet")
}
