"""Our own decoding loop, in which a constraint removes work."""
