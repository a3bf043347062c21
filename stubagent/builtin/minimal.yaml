version: 1
description: Echoes, and offers no optional capability
capabilities: {}
