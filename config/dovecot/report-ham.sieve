require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment", "variables", "special-use"];

if environment :matches "imap.mailbox" "*" {
    set "folder" "${1}";
}

# Throwing spam away, or sorting it, does not make it ham.
if anyof (
    specialuse_exists "${folder}" "\\Trash",
    specialuse_exists "${folder}" "\\Junk",
    string :matches "${folder}" ["*Trash*", "*Deleted*", "*Junk*", "*Spam*"]
) {
    stop;
}

if environment :matches "imap.email" "*" {
    pipe :copy "mailfilter-report" ["ham", "${1}"];
}
