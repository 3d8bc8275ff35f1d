"""The speed policy, the governor that applies it, and the Nav2 mask."""
