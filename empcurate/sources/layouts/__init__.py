"""From records to dialogues, articles and statements."""
