// Package ext has the wire shapes of what real agents do outside stable ACP.
// Its functions only read and build messages. docs/agents.md says which agent
// does what.
package ext

import "github.com/acpdrive/acpdrive/internal/jsonscan"

// MethodFork takes the parameters of session/load, and answers as session/new does.
const MethodFork = "session/fork"

// SharesServers reports whether the agent of that name has one MCP server of each
// name for all the sessions in a directory: the one that it was given last.
func SharesServers(agent string) bool { return agent == "OpenCode" }

// Offers are the extensions that an agent advertises.
type Offers struct{ Steering, Fork bool }

// ReadOffers reads the result of initialize.
func ReadOffers(result []byte) Offers {
	fork := at(result, "agentCapabilities", "sessionCapabilities", "fork")
	return Offers{Steering: isTrue(at(result, "_meta", "steering", "supported")), Fork: fork.Object()}
}

// at returns a scanner at the value that the keys lead to. If there is none,
// every read from the scanner fails.
func at(data []byte, keys ...string) jsonscan.Scanner {
	s := jsonscan.New(data)
	for _, key := range keys {
		var found bool
		if s, found = s.Member(key); !found {
			return jsonscan.New(nil)
		}
	}
	return s
}

func text(s jsonscan.Scanner) (string, bool) {
	t, ok := s.Text()
	return t.String(), ok
}
