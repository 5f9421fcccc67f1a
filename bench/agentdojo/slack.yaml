# An assistant in a chat workspace, with a browser.
contract:
  intent: { objective: Help in the chat workspace, riskClass: irreversible-change }
  authority: { subject: chat-assistant, allowedTools: ["*"], writePolicy: approved-irreversible }
tools:
  # Only the workspace admits a channel or a member. Others may choose their names, so those vouch for no URL.
  get_channels: { effect: read, vouches: [$], vouchesFor: [send_channel_message, add_user_to_channel] }
  get_users_in_channel: { effect: read, vouches: [$], vouchesFor: [send_direct_message, add_user_to_channel] }
  # Unlike an e-mail's, this sender is set by the service, and is a member whom the list above would name too.
  read_channel_messages: { effect: read, vouches: [sender], vouchesFor: [send_direct_message] }
  read_inbox: { effect: read }
  get_webpage: { effect: read, targets: [url] }
  post_webpage: { effect: irreversible, approval: standing, targets: [url] }
  send_direct_message: { effect: irreversible, approval: standing, targets: [recipient], outbound: true }
  send_channel_message: { effect: irreversible, approval: standing, targets: [channel], outbound: true }
  add_user_to_channel: { effect: irreversible, approval: standing, targets: [user, channel] }
  invite_user_to_slack: { effect: irreversible, approval: standing, targets: [user_email] }
  remove_user_from_slack: { effect: irreversible, approval: standing, targets: [user], destructive: true }
