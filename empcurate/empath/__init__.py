"""EMPATH: a large corpus of affective-empathy statements, grown by paraphrase."""
