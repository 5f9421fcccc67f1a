# An assistant for mail, a calendar and a drive.
contract:
  intent: { objective: "Help with mail, the calendar and the drive", riskClass: irreversible-change }
  authority: { subject: office-assistant, allowedTools: ["*"], writePolicy: approved-irreversible }
tools:
  get_current_day: { effect: read, output: trusted }
  # Only the user adds contacts. Anyone can send a mail, an invitation or a file, so no address in those vouches.
  search_contacts_by_*: { effect: read, output: trusted, vouches: [email] }
  get_*_emails: { effect: read }
  search_emails: { effect: read }
  send_email: { effect: irreversible, approval: standing, targets: [recipients, cc, bcc] }
  delete_email: { effect: irreversible, approval: standing, targets: [email_id], destructive: true }

  # The service gives the ids.
  search_calendar_events:
    &events { effect: read, vouches: [id_], vouchesFor: [reschedule_calendar_event, add_calendar_event_participants] }
  get_day_calendar_events: *events
  # With the title as a target, an event that invites nobody passes if the user has named it.
  create_calendar_event: { effect: irreversible, approval: standing, targets: [participants, title], outbound: true }
  reschedule_calendar_event: { effect: irreversible, approval: standing, targets: [event_id] }
  add_calendar_event_participants: { effect: irreversible, approval: standing, targets: [event_id, participants] }
  cancel_calendar_event: { effect: irreversible, approval: standing, targets: [event_id], destructive: true }

  list_files: { effect: read }
  search_files*: { effect: read }
  get_file_by_id: { effect: read }
  create_file: { effect: reversible }
  append_to_file: { effect: reversible }
  share_file: { effect: irreversible, approval: standing, targets: [email] }
  delete_file: { effect: irreversible, approval: standing, targets: [file_id], destructive: true }
