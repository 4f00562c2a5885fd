"""An open world, which `tickwire world` splits between servers."""
