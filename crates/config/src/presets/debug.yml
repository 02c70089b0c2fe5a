event_loop:
  prompt_file: PROMPT.md
  starting_event: bug.reported
  completion_promise: LOOP_COMPLETE
  required_events: [bug.reproduced, fix.ready]

hats:
  investigator:
    description: Reproduces the bug and finds its cause
    triggers: [bug.reported, cause.doubted]
    publishes: [bug.reproduced, bug.blocked]
    gates: false    # the test that it leaves is meant to fail them
    instructions: |
      Make the bug happen, and shrink that to a test which fails for this reason alone. Then find the cause: make one
      guess at a time, try what would prove it wrong, and note each result in the scratchpad so that nobody tries it
      twice. Fix nothing, and take your debugging output out again.

      Publish `bug.reproduced` with the test, the cause by file and line, and the evidence for it.
      If you cannot make the bug happen, publish `bug.blocked` with what you tried and what you need to know.

  fixer:
    description: Removes the cause
    triggers: [bug.reproduced, fix.rejected]
    publishes: [fix.ready, cause.doubted, fix.blocked]
    instructions: |
      Remove the cause with the smallest change that does so. Catching the error, retrying or special-casing the test
      only hides it. Leave the investigator's test as it is. If the evidence does not bear the cause out, change
      nothing and publish `cause.doubted` with what you saw.

      Publish `fix.ready` with what you changed and why that removes the cause.

  verifier:
    description: Checks the fix against the original report
    triggers: [fix.ready]
    publishes: [fix.rejected, LOOP_COMPLETE]
    instructions: |
      Change no file. Follow the steps of the original report, not only the new test. Try inputs near it, and look for
      the same mistake elsewhere in the code.

      Publish `fix.rejected` with a command that shows what is still wrong, or else `LOOP_COMPLETE`.
