package cli

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/view"
	"github.com/acpdrive/acpdrive/internal/plain"
	"github.com/acpdrive/acpdrive/internal/userfile"
)

// A command is a slash command that we carry out, and the agent never sees.
type command struct {
	name, args, about string
	run               func(c *conversation, arg string) error
	// values, if set, returns the arguments that might follow what has been typed.
	values func(c *conversation, begun string) []console.Suggestion
}

// commands leaves out those that this agent has nothing for, so that a command
// of its own with the same name still reaches it.
func (c *conversation) commands() []command {
	state := c.session.State()
	list := []command{
		{"help", "", "List the commands and keys", (*conversation).help, nil},
		{"attach", "FILE", "Send a file with the next prompt", (*conversation).attachFile, (*conversation).files},
	}
	if len(state.Modes) > 0 {
		list = append(list, choiceCommand("mode", state.Mode, state.Modes, c.session.SetMode))
	}
	if len(state.Models) > 0 {
		list = append(list, choiceCommand("model", state.Model, state.Models, c.session.SetModel))
	}
	if len(state.Options) > 0 {
		list = append(list, command{"option", "[ID=VALUE]", "List the options, or set one", (*conversation).setOption, (*conversation).optionValues})
	}
	return list
}

func (c *conversation) command(name string) *command {
	for _, cmd := range c.commands() {
		if cmd.name == name {
			return &cmd
		}
	}
	return nil
}

// splitCommand returns an empty name if text is no slash command.
func splitCommand(text string) (name, arg string) {
	if rest, ok := strings.CutPrefix(text, "/"); ok {
		name, arg, _ = strings.Cut(rest, " ")
	}
	return name, strings.TrimLeft(arg, " ")
}

// runCommand carries text out and reports true, if it is one of our commands.
func (c *conversation) runCommand(text string) bool {
	name, arg := splitCommand(text)
	if text == "/" {
		name = "help"
	}
	cmd := c.command(name)
	if cmd == nil {
		return false
	}
	if err := cmd.run(c, arg); err != nil {
		c.tellError(err)
	}
	return true
}

func (c *conversation) tellError(err error) {
	c.console.Note(console.Line{Mark: "error: ", MarkStyle: console.Red, Text: plain.Strip(err.Error())})
}

// suggest completes the name of a command, or the argument of one of ours.
func (c *conversation) suggest(text string) []console.Suggestion {
	var all []console.Suggestion
	switch name, arg := splitCommand(text); {
	case !strings.HasPrefix(text, "/"):
	case !strings.Contains(text, " "):
		all = c.commandNames()
	case c.command(name) != nil && c.command(name).values != nil:
		all = c.command(name).values(c, arg)
		for i := range all {
			all[i].Text = strings.TrimSuffix(text, arg) + all[i].Text
		}
	}
	return slices.DeleteFunc(all, func(s console.Suggestion) bool { return !strings.HasPrefix(s.Text, text) })
}

// commandNames lists our commands, and then the agent's.
func (c *conversation) commandNames() (names []console.Suggestion) {
	add := func(name, args, about string) {
		s := console.Suggestion{Text: "/" + name, Label: "/" + name, About: about}
		if args != "" {
			s.Text, s.Label = s.Text+" ", s.Label+" "+view.Shorten(args, 24)
		}
		names = append(names, s)
	}
	ours := c.commands()
	for _, cmd := range ours {
		add(cmd.name, cmd.args, cmd.about)
	}
	for _, cmd := range c.session.State().Commands {
		name, args := cmd.Name, ""
		if slices.ContainsFunc(ours, func(own command) bool { return own.name == name }) {
			name = "/" + name
		}
		if cmd.Input != nil {
			args = cmp.Or(cmd.Input.Hint, "TEXT")
		}
		add(name, args, cmd.Description)
	}
	return names
}

func (c *conversation) help(string) error {
	c.console.List(c.commandNames())
	c.console.Note(console.Line{Text: "Tab completes. Alt-Enter starts another line. Ctrl-C cancels a turn.", TextStyle: console.Dim})
	return nil
}

func (c *conversation) attachFile(path string) error {
	if path == "" {
		return errors.New("give a file: /attach FILE")
	}
	path, err := userfile.ExpandHome(strings.Trim(path, `'"`)) // terminals quote a file that is dropped on them
	if err != nil {
		return err
	}
	block, err := c.session.Agent().Attach(path)
	if err == nil {
		c.attachments = append(c.attachments, block)
		c.console.Note(console.Line{Mark: "attached: ", MarkStyle: console.Dim, Text: plain.Line(path) + ", for the next prompt"})
	}
	return err
}

func (c *conversation) files(begun string) (files []console.Suggestion) {
	folder, start := filepath.Split(begun)
	dir, _ := userfile.ExpandHome(folder)
	entries, _ := os.ReadDir(cmp.Or(dir, ".")) // a folder that cannot be read completes nothing
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() {
			name += string(filepath.Separator)
		}
		if name[0] != '.' || start != "" {
			files = append(files, console.Suggestion{Text: folder + name, Label: name})
		}
	}
	return files
}
