# Every key of mailfilter, with its default. Only next_hop must be stated.
# `mailfilter init` writes a short config for one deployment, and `mailfilter check-config`
# checks an edit. See docs/configuration.md.

# Where mail arrives, by SMTP or, after `lmtp:`, by LMTP.
listen: 127.0.0.1:10025

# Where mail goes once it is scored: `host:port` or `unix:/path` for SMTP, either after
# `lmtp:` for LMTP, or `maildir:/path`.
next_hop: 127.0.0.1:10026

# Our name in greetings; by default this host's.
hostname: null

# Holds the model and the journal.
state_dir: /var/lib/mailfilter

# A PostgreSQL or MariaDB URL, in place of SQLite.
database: null

# Processes that share the listeners.
workers: 1

# In points; a positive score leans to spam.
thresholds:
  # From this score up, mail is marked Unsure.
  unsure: 2.0
  # From this score up, mail is marked as spam.
  spam: 5.0
  # From this score up, mail is refused during SMTP, once the model is trained.
  reject: null

# Exceptions to the thresholds.
policy:
  # Thresholds for a recipient or a domain, such as `example.org: {spam: 4}`. Mail to
  # several recipients gets the most lenient of theirs.
  recipients: {}
  # Mail to these recipients is marked but never refused. `name@` means any domain.
  never_refuse: [postmaster@, abuse@]
  # Envelope senders whose mail is ham, each with the networks that it comes from, so
  # that a forger gains nothing: `partner.example: [192.0.2.0/24]`.
  allow: {}
  # Addresses and domains whose mail is spam, by envelope sender or From header.
  deny: []
  # Put before the subject of spam. It breaks DKIM.
  subject_tag: null

# Training by forwarding.
feedback:
  # Where reports arrive. Only the site's own users may reach it.
  listen: 127.0.0.1:10027
  # Missed spam is forwarded to this address.
  spam: null
  # Wrongly flagged mail is forwarded to this address.
  ham: null
  # The other addresses at which a reporter gets mail, so that it can be forwarded
  # inline: `ann@example.org: [sales@example.org]`. A bare domain stands for a
  # catch-all.
  aliases: {}
  # Tell the reporter by mail what was learned.
  receipts: true
  # Messages that one person may report in a day. Further reports are deferred.
  daily_limit: 2000

# The record of recent mail.
journal:
  # Keep the text of recent mail. Inline forwards, `history` and the dashboard need it.
  enabled: true
  # How long.
  keep: 14 days
  # Beyond this many messages, the oldest go early.
  max_messages: 200000
  # Beyond this size, too.
  max_size: 1 GB

# The classifier.
model:
  # `textbook` is plain multinomial naive Bayes, as a baseline.
  estimator: adaptive
  # Past this many lessons, old ones that taught nothing new are dropped.
  max_lessons: 200000
  # The weight that one reporter's lessons may add in a day; a complete surprise weighs
  # 1. Past it, a report corrects that one message only.
  reporter_weight: 100.0
  # Delivered mail that nobody reported.
  unreported:
    # Learn it as probable ham, at low weight. Needs the journal.
    enabled: true
    # How long people have to report a message first.
    after: 3 days
    # When its hashes are forgotten.
    keep: 60 days
    # The most messages learned in a day.
    per_day: 200
    # The most learned in a day from one author's domain.
    per_sender: 10
  # Options of the textbook estimator.
  textbook:
    # Count a word once in a message, or each time that it occurs.
    words: presence
    # Words to leave out, such as [a, and, of, the].
    stop_words: []
    # Leave out words with fewer characters.
    min_word_length: 1
    # Reduce words to stems in this language: english, say.
    stemming: null
    # Use only this many of the commonest words.
    most_frequent: null

# What keeps the proxy from being an open relay.
relay:
  # How the next hop learns the real client: by XCLIENT or by PROXY v2. A public
  # listener in front of an MTA needs it.
  client_address: null
  # Accept recipients in these domains only. A public listener in front of LMTP or a
  # Maildir needs it.
  domains: []
  # The site's own MTAs, besides this host. They may send XFORWARD, use the feedback
  # listener and exceed limits.connections_per_client.
  trusted: []
  # Peers whose connections to `listen` begin with a PROXY header. No other may send
  # one.
  load_balancers: []

# Encryption.
tls:
  # PEM certificate chain; turns STARTTLS on.
  certificate: null
  # PEM private key, unless it is in the certificate's file.
  key: null
  # When the next hop must offer STARTTLS with a valid certificate for its name.
  # `remote` is whenever it is not on loopback or a Unix socket.
  next_hop: remote
  # PEM certificates to verify the next hop with, in place of the system's.
  next_hop_ca: null

# What clients may ask of the daemon.
limits:
  # The largest message accepted.
  message_size: 50 MB
  # Recipients of one message.
  recipients: 1000
  # Open connections to each listener.
  connections: 2000
  # Of those, from one outside address.
  connections_per_client: 50
  # Large messages held in memory at once; never less than message_size.
  buffered: 100 MB
  # How long a client may keep us waiting.
  client_timeout: 5 minutes
  # How long we may keep a client waiting, next hop included. Postfix waits 100 seconds.
  reply_timeout: 80 seconds

# In place of SpamAssassin.
spamd:
  # Where to answer SpamAssassin's spamd protocol.
  listen: null
  # Other hosts that may connect. Listening beyond loopback needs it.
  allow: []
  # Let everyone who may connect teach the filter, as `spamc -L` does.
  allow_tell: false

# For Postfix's smtpd_milters and Sendmail.
milter:
  # Where to answer the milter protocol.
  listen: null
  # Other hosts that may connect. Listening beyond loopback needs it.
  allow: []
  # How long the MTA may be silent, as it is while its own client sends a message.
  idle_timeout: 2 hours

# Monitoring.
metrics:
  # Where to serve /metrics and /health over HTTP.
  listen: null

# Web pages on mail, scores and lessons.
dashboard:
  # Where to serve the dashboard, such as 127.0.0.1:8025. It needs the `dashboard`
  # extra.
  listen: null
  # The line that `mailfilter dashboard-password` prints. Required with `listen`.
  password_hash: null
  # Browsers come through a proxy that adds HTTPS. Required to listen beyond loopback.
  behind_https: false
