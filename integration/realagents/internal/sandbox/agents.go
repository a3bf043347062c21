package sandbox

import (
	"os"
	"path/filepath"
)

const (
	// modelAddress can be fixed because each sandbox has its own loopback.
	modelAddress = "127.0.0.1:18080"
	modelURL     = "http://" + modelAddress
	madeUpKey    = "made-up-key"
)

// Setup is what an agent finds in its home and its environment.
type Setup struct {
	Files map[string]string // by path under the home
	Env   []string
}

// Quiet keeps the agents from updating themselves, reporting usage or
// opening a browser. It holds no credentials.
var Quiet = Setup{
	Env: []string{
		"NO_BROWSER=1",
		"DO_NOT_TRACK=1",
		"npm_config_offline=true",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"DISABLE_TELEMETRY=1",
		"DISABLE_AUTOUPDATER=1",
		"DISABLE_ERROR_REPORTING=1",
		"OPENCODE_DISABLE_AUTOUPDATE=1",
		"OPENCODE_DISABLE_MODELS_FETCH=1",
		"OPENCODE_DISABLE_DEFAULT_PLUGINS=1",
		"OPENCODE_DISABLE_LSP_DOWNLOAD=1",
		"COPILOT_AUTO_UPDATE=false",
		"PI_OFFLINE=1",
	},
	Files: map[string]string{
		".codex/config.toml":    codexQuiet,
		".gemini/settings.json": `{` + geminiQuiet + `}`,
		".qwen/settings.json":   `{` + qwenQuiet + `}`,
	},
}

// Mocked, on top of Quiet, points the agents at the mock model and makes
// them ask before they run a command or write a file. pi cannot be made to ask.
var Mocked = Setup{
	Env: []string{
		"ANTHROPIC_BASE_URL=" + modelURL,
		"ANTHROPIC_API_KEY=" + madeUpKey,
		"MOCK_KEY=" + madeUpKey,
		"INITIAL_AGENT_MODE=read-only",
		"GOOGLE_GEMINI_BASE_URL=" + modelURL,
		"GEMINI_API_KEY=" + madeUpKey,
		"OPENCODE_CONFIG_CONTENT=" + openCodeMocked,
		"COPILOT_OFFLINE=true",
		"COPILOT_PROVIDER_BASE_URL=" + modelURL + "/v1",
		"COPILOT_MODEL=first",
	},
	Files: map[string]string{
		".claude/settings.json":   `{"permissions":{"defaultMode":"default","ask":["Bash"]}}`,
		".codex/config.toml":      codexMocked + codexQuiet,
		".gemini/settings.json":   `{` + geminiQuiet + `,` + geminiMocked + `}`,
		".qwen/settings.json":     `{` + qwenQuiet + `,` + qwenMocked + `}`,
		".pi/agent/settings.json": `{"defaultProvider":"mock","defaultModel":"first","quietStartup":true}`,
		".pi/agent/models.json":   piModels,
	},
}

const (
	codexQuiet = `check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false
`
	// With a model that it does not know, Codex starts every reply with a warning.
	codexMocked = `model = "gpt-5.5"
model_provider = "mock"
model_providers.mock = { name = "mock", base_url = "` + modelURL + `/v1", wire_api = "responses", env_key = "MOCK_KEY" }
`
	geminiQuiet = `"general":{"enableAutoUpdate":false,"enableAutoUpdateNotification":false},
"privacy":{"usageStatisticsEnabled":false},"telemetry":{"enabled":false},"tools":{"useRipgrep":false}`
	// A named model spares the mock the routing request of "auto".
	geminiMocked = `"security":{"auth":{"selectedType":"gemini-api-key"}},"model":{"name":"gemini-2.5-flash"}`

	qwenQuiet = `"general":{"enableAutoUpdate":false},"privacy":{"usageStatisticsEnabled":false}`
	// The other agents would act on OPENAI_API_KEY too, so Qwen is set up in its file.
	qwenModel  = `"envKey":"MOCK_KEY","baseUrl":"` + modelURL + `/v1"`
	qwenMocked = `"security":{"auth":{"selectedType":"openai"}},"tools":{"approvalMode":"default"},"model":{"name":"first"},` +
		`"modelProviders":{"openai":[{"id":"first",` + qwenModel + `},{"id":"second",` + qwenModel + `}]}`

	piModels = `{"providers":{"mock":{"baseUrl":"` + modelURL + `/v1","api":"openai-completions","apiKey":"` + madeUpKey + `",` +
		`"models":[{"id":"first"},{"id":"second"}]}}}`

	openCodeModel  = `{"tool_call":true,"limit":{"context":100000,"output":4000}}`
	openCodeMocked = `{"autoupdate":false,"share":"disabled","permission":{"bash":"ask","edit":"ask"},` +
		`"model":"mock/first","small_model":"mock/first","enabled_providers":["mock"],` +
		`"provider":{"mock":{"npm":"@ai-sdk/openai-compatible","name":"Mock",` +
		`"options":{"baseURL":"` + modelURL + `/v1","apiKey":"` + madeUpKey + `"},` +
		`"models":{"first":` + openCodeModel + `,"second":` + openCodeModel + `}}}}`
)

// Furnish writes the setups' files under home, later ones over earlier, and
// returns the whole environment of a process that lives there. Of this
// process's environment it keeps only PATH.
func Furnish(home string, setups ...Setup) ([]string, error) {
	tmp := filepath.Join(home, "tmp")
	if err := os.MkdirAll(tmp, 0o700); err != nil {
		return nil, err
	}
	env := []string{"HOME=" + home, "TMPDIR=" + tmp, "PATH=" + os.Getenv("PATH"), "SHELL=/bin/bash", "LANG=C.UTF-8"}
	for _, setup := range setups {
		env = append(env, setup.Env...)
		for name, text := range setup.Files {
			path := filepath.Join(home, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				return nil, err
			}
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				return nil, err
			}
		}
	}
	return env, nil
}
