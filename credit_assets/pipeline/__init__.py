"""One function per stage: it applies the methods to a project's tables, as its settings say."""
