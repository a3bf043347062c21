package acp

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// messages holds the params and the result of each method.
var messages = map[string][]any{
	MethodInitialize:               {InitializeRequest{}, InitializeResponse{}},
	MethodAuthenticate:             {AuthenticateRequest{}, AuthenticateResponse{}},
	MethodLogout:                   {LogoutRequest{}, LogoutResponse{}},
	MethodSessionNew:               {NewSessionRequest{}, NewSessionResponse{}},
	MethodSessionLoad:              {LoadSessionRequest{}, LoadSessionResponse{}},
	MethodSessionResume:            {ResumeSessionRequest{}, ResumeSessionResponse{}},
	MethodSessionList:              {ListSessionsRequest{}, ListSessionsResponse{}},
	MethodSessionClose:             {CloseSessionRequest{}, CloseSessionResponse{}},
	MethodSessionDelete:            {DeleteSessionRequest{}, DeleteSessionResponse{}},
	MethodSessionSetMode:           {SetSessionModeRequest{}, SetSessionModeResponse{}},
	MethodSessionSetModel:          {SetSessionModelRequest{}, SetSessionModelResponse{}},
	MethodSessionSetConfigOption:   {SetSessionConfigOptionRequest{}, SetSessionConfigOptionResponse{}},
	MethodSessionPrompt:            {PromptRequest{}, PromptResponse{}},
	MethodSessionCancel:            {CancelNotification{}},
	MethodSessionUpdate:            {SessionNotification{}},
	MethodSessionRequestPermission: {RequestPermissionRequest{}, RequestPermissionResponse{}},
	MethodFSReadTextFile:           {ReadTextFileRequest{}, ReadTextFileResponse{}},
	MethodFSWriteTextFile:          {WriteTextFileRequest{}, WriteTextFileResponse{}},
	MethodTerminalCreate:           {CreateTerminalRequest{}, CreateTerminalResponse{}},
	MethodTerminalOutput:           {TerminalOutputRequest{}, TerminalOutputResponse{}},
	MethodTerminalWaitForExit:      {WaitForTerminalExitRequest{}, WaitForTerminalExitResponse{}},
	MethodTerminalKill:             {KillTerminalRequest{}, KillTerminalResponse{}},
	MethodTerminalRelease:          {ReleaseTerminalRequest{}, ReleaseTerminalResponse{}},
	MethodElicitationCreate:        {CreateElicitationRequest{}, CreateElicitationResponse{}},
	MethodElicitationComplete:      {CompleteElicitationNotification{}},
	MethodCancelRequest:            {CancelRequestNotification{}},
}

// ownTypes returns, by name, this package's types that a message can hold.
func ownTypes() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	var visit func(*codec)
	visit = func(c *codec) {
		if c.typ.PkgPath() == ownPath && c.form != formPatch {
			if types[c.typ.Name()] != nil {
				return
			}
			types[c.typ.Name()] = c.typ
		}
		if c.elem != nil {
			visit(c.elem)
		}
		for _, f := range c.fields {
			visit(f.codec)
		}
		switch c.form {
		case formUnion:
			for _, t := range c.union.variants {
				visit(codecFor(t))
			}
			visit(codecFor(reflect.TypeOf(c.union.unknown("", nil))))
		case formChoices:
			visit(codecFor(reflect.TypeFor[SessionConfigSelectGroup]()))
		}
	}
	for _, pair := range messages {
		for _, message := range pair {
			visit(codecFor(reflect.TypeOf(message)))
		}
	}
	return types
}

// declarations calls f for each type, constant and variable in the source.
func declarations(t *testing.T, f func(ast.Spec)) {
	t.Helper()
	paths, _ := filepath.Glob("*.go")
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.GenDecl); ok {
				for _, spec := range decl.Specs {
					f(spec)
				}
			}
		}
	}
}

// The tests that range over ownTypes would miss any other.
func TestEveryExportedTypeIsPartOfAMessage(t *testing.T) {
	types := ownTypes()
	declarations(t, func(spec ast.Spec) {
		s, ok := spec.(*ast.TypeSpec)
		if ok && s.Name.IsExported() && types[s.Name.Name] == nil && s.Name.Name != "Patch" && s.Name.Name != "UpdateKind" {
			t.Errorf("no message holds a %s", s.Name.Name)
		}
	})
}
