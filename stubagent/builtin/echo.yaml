version: 1
description: Echoes each prompt; the default
