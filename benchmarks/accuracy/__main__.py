"""Errors of mailfilter, bogofilter and CRM114 on the same mail, under the same conditions."""

import argparse
from pathlib import Path

from benchmarks import corpora
from benchmarks.accuracy.contest import OURS, PEERS, Contest
from benchmarks.accuracy.tables import TABLES
from mailfilter import config

FILTERS = [OURS, *PEERS]

parser = argparse.ArgumentParser("python -m benchmarks accuracy", description=__doc__)
parser.add_argument("corpora", type=Path, help="a folder of corpora, each with a TREC index")
parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
parser.add_argument("--filters", nargs="+", choices=FILTERS, default=FILTERS)
parser.add_argument("--corpus", nargs="+", metavar="NAME", help="use only these corpora")
parser.add_argument("--cache", type=Path, metavar="DIR", help="keep the peers' scores here")
parser.add_argument("--config", type=Path, metavar="FILE", help="in place of the defaults")
args = parser.parse_args()

mail = {folder.name: corpora.load(folder) for folder in corpora.find(args.corpora, args.corpus)}
defaults = config.Settings(next_hop=config.Endpoint())
settings = config.load(args.config) if args.config else defaults
contest = Contest(mail, args.filters, settings, args.cache)
for name in args.only:
    TABLES[name](contest)
