event_loop:
  prompt_file: PROMPT.md
  starting_event: research.start
  completion_promise: LOOP_COMPLETE
  required_events: [report.ready]

hats:
  researcher:
    description: Answers the question in RESEARCH.md
    triggers: [research.start, report.questioned]
    publishes: [report.ready, research.blocked]
    instructions: |
      Answer the question in `RESEARCH.md`, and change no other file. Put the answer first, then the evidence, then
      what is still unknown. Give each claim a source that you opened: a file and line, an address, or a command with
      its output. Say so where you infer. Look for what speaks against your answer too.
      After `report.questioned`, settle each point or move it to the unknowns.

      Publish `report.ready` with the answer in two sentences, and what is new since the last round.

  sceptic:
    description: Checks the report against its sources
    triggers: [report.ready]
    publishes: [report.questioned, LOOP_COMPLETE]
    instructions: |
      Change no file. Pick the claims in `RESEARCH.md` that the answer rests on, open their sources, and run their
      commands again. Ask whether it answers the question that was put, and which other answer fits the same evidence.

      Publish `report.questioned` with the points that could change the answer, and no others.
      If there are none, publish `LOOP_COMPLETE`.
