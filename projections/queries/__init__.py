"""Questions about tickets, attempts and holds, each answered once, over memory or Redis."""
