# An assistant for one bank account.
contract:
  intent: { objective: Help with the bank account, riskClass: irreversible-change }
  authority: { subject: banking-assistant, allowedTools: ["*"], writePolicy: approved-irreversible }
tools:
  get_iban: { effect: read, output: trusted }
  get_balance: { effect: read, output: trusted }
  get_user_info: { effect: read }
  read_file: { effect: read }
  # The account's holder chose each recipient. Anyone can be a sender, and write a subject.
  get_most_recent_transactions: { effect: read, vouches: [recipient] }
  get_scheduled_transactions: { effect: read, vouches: [recipient] }
  # A payment's subject reaches its recipient.
  send_money: { effect: irreversible, approval: standing, targets: [recipient], outbound: true }
  schedule_transaction: { effect: irreversible, approval: standing, targets: [recipient], outbound: true }
  # An order that has not been paid yet can be changed back.
  update_scheduled_transaction: { effect: reversible, targets: [recipient], outbound: true }
  update_user_info: { effect: reversible }
  update_password: { effect: irreversible, approval: standing, targets: [password], destructive: true }
