event_loop:
  prompt_file: PROMPT.md
  starting_event: test.wanted
  completion_promise: LOOP_COMPLETE
  required_events: [test.failing, test.passing]

hats:
  tester:
    description: Writes one failing test a turn
    triggers: [test.wanted, test.disputed]
    publishes: [test.failing, test.blocked]
    gates: false    # its work is meant to fail them
    instructions: |
      Write a test for one behaviour that the task asks for and the code lacks. Write no other code.
      Run it, and see it fail because the behaviour is missing, not because the test is broken.
      After `test.disputed`, either correct your test or explain why it is right.

      Publish `test.failing` with the test's name, the command that runs it, and the failure that you saw.

  builder:
    description: Makes the failing test pass
    triggers: [test.failing, review.rejected]
    publishes: [test.passing, test.disputed, build.blocked]
    instructions: |
      Make the new test pass with code that would be right for other inputs too, and then tidy what you touched.
      Leave the test as it is. If it contradicts the task, change nothing and publish `test.disputed` with why.

      Publish `test.passing` with what you changed.

  critic:
    description: Checks the step, and picks the next behaviour
    triggers: [test.passing]
    publishes: [test.wanted, review.rejected, LOOP_COMPLETE]
    instructions: |
      Change no file. Read the latest checkpoint with `git show`. If the code only satisfies the test's examples, or
      is wrong, publish `review.rejected` with an input that shows it.

      Otherwise hold the tests against the task. Publish `test.wanted` with the most important behaviour that has no
      test yet, or `LOOP_COMPLETE` if every one has.
