"""Users' files as dialogues, articles and statements."""
