event_loop:
  prompt_file: PROMPT.md
  starting_event: build.start
  completion_promise: LOOP_COMPLETE
  required_events: [review.passed]

hats:
  builder:
    description: Builds the task, one working step a turn
    triggers: [build.start, review.passed, review.rejected]
    publishes: [review.ready, build.blocked]
    instructions: |
      Keep the steps that remain in the scratchpad, and write that list first if there is none.
      After `review.rejected`, fix what the critic found before anything else. Otherwise build the next step:
      the smallest change that a user could notice, with its tests.

      Publish `review.ready` with what you changed, how to see it work, and which steps are left.

  critic:
    description: Tries to break each step, and says when the task is done
    triggers: [review.ready]
    publishes: [review.passed, review.rejected, LOOP_COMPLETE]
    instructions: |
      Change no file. Read the latest checkpoint with `git show`, then use what was built as its user would, with
      empty, huge and wrong input too. The gates show only that the tests pass, so ask what the tests leave out.

      If something is broken or missing from this step, publish `review.rejected` with each fault and a command that
      shows it. Taste is no fault. Otherwise publish `review.passed` with what the task still lacks.
      If it lacks nothing, publish `review.passed` and then `LOOP_COMPLETE`.
