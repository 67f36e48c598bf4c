"""SpamAssassin with its Bayes rules alone, as spamd and inside the SMTP proxy spampd."""

import shutil
import subprocess
from contextlib import AbstractContextManager
from pathlib import Path

from benchmarks.corpora import Corpus, write_mbox
from benchmarks.processes import Server, serving
from tests.support.machine import free_port

STOCK = Path("/usr/share/spamassassin")
RULES = ("10_default_prefs.cf", "20_aux_tlds.cf", "23_bayes.cf", "60_bayes_stopwords.cf")
PLUGINS = """
loadplugin Mail::SpamAssassin::Plugin::Check
loadplugin Mail::SpamAssassin::Plugin::Bayes
"""
SETTINGS = """
dns_available no
report_safe 0
lock_method flock
bayes_path {home}/bayes
bayes_file_mode 0777
bayes_auto_learn 0
bayes_auto_expire 0
bayes_min_spam_num 1
bayes_min_ham_num 1
"""
# spampd cannot be told where the rules are, or to log anywhere but to syslog.
SPAMPD = """
use Mail::SpamAssassin; use Net::Server;
my $home = shift;
my ($new, $run) = (\\&Mail::SpamAssassin::new, \\&Net::Server::run);
*Mail::SpamAssassin::new = sub {
    $new->($_[0], {%{$_[1]}, rules_filename => "$home/rules", site_rules_filename => "$home/site"})
};
*Net::Server::run = sub { delete $_[0]{server}{log_file}; goto $run };
require "/usr/sbin/spampd";
"""


class SpamAssassin:
    def __init__(self, home: Path, lessons: Corpus) -> None:
        self._home = home
        self._paths = [f"--configpath={home}/rules", f"--siteconfigpath={home}/site"]
        for folder in "rules", "site":
            (home / folder).mkdir(parents=True, exist_ok=True)
        for name in RULES:
            shutil.copy(STOCK / name, home / "rules")
        (home / "site/plugins.pre").write_text(PLUGINS)
        (home / "site/local.cf").write_text(SETTINGS.format(home=home))
        for label in "spam", "ham":
            mbox = write_mbox(home / label, (raw for _, kind, raw in lessons if kind == label))
            learn = ["sa-learn", *self._paths, f"--prefspath={home}/prefs", "--local", "--mbox"]
            subprocess.run([*learn, f"--{label}", mbox], check=True, capture_output=True)

    def spamd(self, children: int) -> AbstractContextManager[Server]:
        port = free_port()
        shutil.chown(self._home, "nobody")  # it will not scan as root
        command = ["spamd", *self._paths, f"--listen=127.0.0.1:{port}", "--username=nobody"]
        command += ["--local", "--nouser-config", "--syslog=stderr", f"--max-children={children}"]
        return serving(command, self._home / "spamd.log", port, sign="server started")

    def spampd(self, children: int, next_hop: int) -> AbstractContextManager[Server]:
        port, home = free_port(), self._home
        command = ["perl", "-e", SPAMPD, str(home), f"--port={port}", f"--relayport={next_hop}"]
        command += [f"--children={children}", f"--homedir={home}", f"--pid={home}/spampd.pid"]
        command += ["--nodetach", "--local-only", "--tagall", "--dose", "--maxsize=10000"]
        return serving([*command, "--user=root", "--group=root"], home / "spampd.log", port)
