require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment", "variables"];

# Outlook moves mail by uploading it again, and so does an import of a whole mailbox.
# An upload counts only if it corrects a verdict that mailfilter gave.
if environment :is "imap.cause" "APPEND" {
    if not header :matches "X-Spam-Status" ["No, * probability=* id=*", "Unsure, * id=*"] {
        stop;
    }
}

if environment :matches "imap.email" "*" {
    pipe :copy "mailfilter-report" ["spam", "${1}"];
}
