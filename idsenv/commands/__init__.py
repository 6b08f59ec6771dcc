"""What each command does. `idsenv.cli` holds their arguments."""
