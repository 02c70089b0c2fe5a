# Ralph reads this file when a run starts or resumes. Every key is optional.

# claude, codex, gemini, opencode or amp; or any program: {{command: [my-agent, --flag]}}
{agent}

# Shell commands that must all pass before work is accepted.
{gates}
# review: true       # a fresh agent checks each claim against its criteria

# notify: $RALPH_NOTIFY_URL   # a webhook or a command, for votes, waits on you and the end

# sandbox:           # agents and gates are confined; this is what they get beyond the defaults
#   read: []         # paths, such as ~/datasets
#   write: []
#   env: []          # variables that look like secrets, such as TEST_DB_PASSWORD

# limits:
#   attempts: 3      # failures before a story is blocked
#   turn: 60m        # for one turn of the agent
#   run: none        # working time for the whole run, such as 8h
#   cost_usd: none   # for the whole run, such as 20

# committee:
#   stall: 10m       # without output, a file change or CPU use
#   patrol:
#     min: 2h
#     max: 8h
