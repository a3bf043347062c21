package driver_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

// selectOption makes an option whose first value is the current one.
func selectOption(id, category string, values ...string) string {
	var listed []string
	for _, value := range values {
		listed = append(listed, fmt.Sprintf(`{"value":%q,"name":""}`, value))
	}
	return fmt.Sprintf(`{"id":%q,"name":"","category":%q,"type":"select","currentValue":%q,"options":[%s]}`, id, category, values[0], strings.Join(listed, ","))
}

// modesAndModels is the member configOptions. The first word of each list is current.
func modesAndModels(modes, models string) string {
	return `"configOptions":[` + selectOption("mode", "mode", strings.Fields(modes)...) + "," + selectOption("llm", "model", strings.Fields(models)...) + "]"
}

// expectChoice checks the next request, and returns it unanswered.
func (p *puppet) expectChoice(id, value string) frame {
	p.t.Helper()
	f := p.expect(acp.MethodSessionSetConfigOption)
	if params := membersOf(f.Params); p.v2 != nil {
		same(p.t, `"id"`, string(params["type"]))
		delete(params, "type")
		f.Params = []byte(params.String())
	}
	sameJSON(p.t, fmt.Sprintf(`{"sessionId":"s","configId":%q,"value":%q}`, id, value), f.Params)
	return f
}

func TestAChoiceIsCheckedAgainstTheAnswer(t *testing.T) {
	play(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		opening := p.open(driver.SessionConfig{Model: "large"})
		p.answer(acp.MethodSessionNew, `{"sessionId":"s",`+modesAndModels("ask", "small large")+`}`)
		p.reply(p.expectChoice("llm", "large"), `{`+modesAndModels("ask", "small large")+`}`)
		if err := opening.fails(t, driver.ErrNotApplied); !strings.Contains(err.Error(), `the model is "small", not "large"`) {
			t.Errorf("error = %v", err)
		}

		const flag = `"configOptions":[{"id":"fast","name":"","type":"boolean","currentValue":false}]`
		s := p.sessionWith(`{"sessionId":"s",`+flag+`}`, driver.SessionConfig{})
		setting := begin(func() error { return s.SetOption(t.Context(), "fast", "true") })
		p.answer(acp.MethodSessionSetConfigOption, `{`+flag+`}`)
		_ = setting.fails(t, driver.ErrNotApplied)
	})
}

func TestAnAnswerWithoutOptionsAcceptsTheChoice(t *testing.T) {
	for _, answer := range []string{`{}`, `null`, `{"configOptions":[]}`, `{"configOptions":null}`} {
		playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
			opening := p.open(driver.SessionConfig{Mode: "plan", Model: "large"})
			p.answer(acp.MethodSessionNew, `{"sessionId":"s",`+modesAndModels("ask plan", "small large")+`}`)
			p.reply(p.expectChoice("mode", "plan"), answer)
			p.reply(p.expectChoice("llm", "large"), answer)
			state := opening.must(t).State()
			same(t, "plan large", state.Mode+" "+state.Model)
		})
	}
}

func TestAnUpdateThatContradictsAChoiceIsBelievedTheSecondTime(t *testing.T) {
	for second, want := range map[string]error{"ask": driver.ErrNotApplied, "plan": nil} {
		play(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
			s := p.sessionWith(`{"sessionId":"s","modes":{"currentModeId":"ask","availableModes":[{"id":"ask","name":""},{"id":"plan","name":""}]}}`, driver.SessionConfig{})
			setting := begin(func() error { return s.SetMode(t.Context(), "plan") })
			for _, mode := range []string{"ask", second} {
				request := p.expect(acp.MethodSessionSetMode)
				p.update("s", "current_mode_update", fmt.Sprintf(`"currentModeId":%q`, mode))
				p.reply(request, `{}`)
			}
			if _, err := setting.now(t); !errors.Is(err, want) || s.State().Mode != second {
				t.Errorf("error = %v and mode = %q, want %v and %q", err, s.State().Mode, want, second)
			}
		})
	}
}

func TestTheModelIsChosenThroughTheOptionThatListsIt(t *testing.T) {
	options := func(models ...string) string {
		return `"configOptions":[` + selectOption("provider", "model", "acme", "globex") + "," + selectOption("llm", "model", models...) + "]"
	}
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		opening := p.open(driver.SessionConfig{Model: "large"})
		p.answer(acp.MethodSessionNew, `{"sessionId":"s",`+options("small", "large")+`}`)
		p.reply(p.expectChoice("llm", "large"), `{`+options("large", "small")+`}`)
		same(t, "large", opening.must(t).State().Model)
	})
}

func TestAModeThatOnlyTheChosenModelHasIsChosenAfterIt(t *testing.T) {
	for _, inTheAnswer := range []bool{true, false} {
		playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
			opening := p.open(driver.SessionConfig{Mode: "auto", Model: "large"})
			p.answer(acp.MethodSessionNew, `{"sessionId":"s",`+modesAndModels("ask", "small large")+`}`)
			if request, options := p.expectChoice("llm", "large"), modesAndModels("ask auto", "large small"); inTheAnswer {
				p.reply(request, `{`+options+`}`)
			} else {
				p.reply(request, `{}`)
				p.update("s", "config_option_update", options)
			}
			p.reply(p.expectChoice("mode", "auto"), `{`+modesAndModels("auto ask", "large small")+`}`)
			same(t, "auto", opening.must(t).State().Mode)
		})
	}
}

func TestAModeThatTheModelResetsIsChosenAgain(t *testing.T) {
	for models, want := range map[string]error{"large small": nil, "small large": driver.ErrNotApplied} {
		play(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
			opening := p.open(driver.SessionConfig{Mode: "plan", Model: "large"})
			p.answer(acp.MethodSessionNew, `{"sessionId":"s",`+modesAndModels("ask plan", "small large")+`}`)
			p.reply(p.expectChoice("mode", "plan"), `{`+modesAndModels("plan ask", "small large")+`}`)
			p.reply(p.expectChoice("llm", "large"), `{`+modesAndModels("ask plan", "large small")+`}`)
			p.reply(p.expectChoice("mode", "plan"), `{`+modesAndModels("plan ask", models)+`}`)
			if _, err := opening.now(t); !errors.Is(err, want) || err == nil && strings.Contains(p.logged(), "WARN") {
				t.Errorf("error = %v, want %v; the log is %q", err, want, p.logged())
			}
		})
	}
}

func TestALaterChangeOfAChoiceIsAWarning(t *testing.T) {
	var warned []string
	opts := driver.Options{OnEvent: func(e driver.Event) {
		if e.Warning != nil && e.Warning.Kind == driver.WarningSettingChanged {
			warned = append(warned, e.Warning.Detail)
		}
	}}
	play(t, nothing, opts, func(t *testing.T, p *puppet) {
		opening := p.open(driver.SessionConfig{Model: "large"})
		p.answer(acp.MethodSessionNew, `{"sessionId":"s",`+modesAndModels("ask plan", "small large")+`}`)
		p.reply(p.expectChoice("llm", "large"), `{}`)
		opening.must(t)
		for _, models := range []string{"large small", "small large", "small large"} {
			p.update("s", "config_option_update", modesAndModels("plan ask", models))
		}
	})
	same(t, []string{`the model is now "small", not "large"`}, warned)
}
