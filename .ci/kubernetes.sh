#!/bin/sh
# Starts a Kubernetes API server and its etcd on loopback, for tests. It has no nodes, so it runs nothing.
# With etcd and kube-apiserver on PATH:  kubernetes.sh ABSOLUTE_DIR
# Then export STUDYRUNNER_KUBERNETES=DIR, which has its address, certificate and token.
# To stop it, kill the processes in DIR/*.pid.
set -eu
dir=$1
etcd=http://127.0.0.1:16821
peer=http://127.0.0.1:16822
port=16823

umask 077
mkdir -p "$dir"
echo "https://127.0.0.1:$port" >"$dir/url"
openssl rand -hex 16 >"$dir/token"
echo "$(cat "$dir/token"),test,test,system:masters" >"$dir/tokens.csv"
openssl genrsa -out "$dir/accounts.key" 2048 2>/dev/null

etcd --data-dir "$dir/etcd" --listen-client-urls "$etcd" --advertise-client-urls "$etcd" \
	--listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer" >"$dir/etcd.log" 2>&1 &
echo $! >"$dir/etcd.pid"

# By default it listens on every address. It can advertise loopback only if it keeps no endpoints for itself.
kube-apiserver --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$port" --endpoint-reconciler-type none \
	--etcd-servers "$etcd" --cert-dir "$dir" --service-cluster-ip-range 10.0.0.0/24 \
	--token-auth-file "$dir/tokens.csv" --anonymous-auth=false --authorization-mode RBAC \
	--service-account-issuer test --service-account-key-file "$dir/accounts.key" \
	--service-account-signing-key-file "$dir/accounts.key" >"$dir/apiserver.log" 2>&1 &
echo $! >"$dir/apiserver.pid"

for _ in $(seq 120); do
	if curl --noproxy '*' -fs -o /dev/null --cacert "$dir/apiserver.crt" -H "Authorization: Bearer $(cat "$dir/token")" \
		"$(cat "$dir/url")/api/v1/namespaces/default" 2>/dev/null; then
		exit 0
	fi
	sleep 1
done
cat "$dir/etcd.log" "$dir/apiserver.log" >&2
exit 1
