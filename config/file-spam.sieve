# Files what mailfilter marked as spam. Unsure mail stays in the inbox.
require ["fileinto", "mailbox"];

if header :is "X-Spam-Flag" "YES" {
    fileinto :create "Junk";
    stop;
}
