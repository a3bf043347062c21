version: 1
description: Refuses a session until the client authenticates with api-key
auth_methods: [api-key]
require_auth: session/new
