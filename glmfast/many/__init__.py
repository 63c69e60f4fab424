"""Many fits of one model: `groups` and `responses` read the input, `run` fits it."""
