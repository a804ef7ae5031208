#!/bin/sh
# Runs a command beside a PostgreSQL server of its own: server.sh COMMAND...
#
# The server listens on a free port of 127.0.0.1 and keeps its files in a temporary folder. Both
# go when the command ends. WHYMAKE_TEST_POSTGRES holds the URL, with a superuser's password.
set -eu

for bin in /usr/lib/postgresql/*/bin; do :; done
if [ ! -x "$bin/initdb" ]; then
    echo "This needs PostgreSQL. On Debian:" >&2
    echo "  apt-get install --no-install-recommends postgresql" >&2
    exit 1
fi

home=$(mktemp --directory /tmp/whymake-postgres-XXXXXX)
password=$(python3 -c 'import secrets; print(secrets.token_hex())')
port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
echo "$password" > "$home/password"

as_owner=
if [ "$(id -u)" = 0 ]; then # The server refuses to run as root.
    chown -R postgres "$home"
    as_owner="runuser --user postgres --"
fi
pg() { (cd "$home" && PATH="$bin:$PATH" $as_owner "$@" --pgdata data >> log); }

trap 'pg pg_ctl stop --mode immediate || true; rm -rf "$home"' EXIT
trap 'exit 130' HUP INT TERM
pg initdb --no-sync --encoding UTF8 --no-locale --username whymake --pwfile password \
    --auth scram-sha-256
cat >> "$home/data/postgresql.conf" << CONF
listen_addresses = '127.0.0.1'
port = $port
unix_socket_directories = ''
fsync = off
CONF
if ! pg pg_ctl start --log server.log; then
    echo "PostgreSQL did not start:" >&2
    cat "$home/server.log" >&2
    exit 1
fi

WHYMAKE_TEST_POSTGRES="postgresql://whymake:$password@127.0.0.1:$port/postgres" "$@"
