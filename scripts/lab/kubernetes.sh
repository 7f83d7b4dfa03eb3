# A Kubernetes control plane and kubelet, Helm 3 and 4, and gRPC for the stand-in DRA plugin.
# The kubelet uses the containerd and runc that docker.sh fetches.
. "$(dirname "$0")/common.bash"

conda_forge kubernetes kubernetes-{server,client,node}=1.34 kubernetes-helm=4 etcd
conda_forge helm3 kubernetes-helm=3
unpack_debs cni bookworm containernetworking-plugins
rm -rf "$LAB/grpc"
python3 -m pip install --quiet --target "$LAB/grpc" grpcio-tools

(cd "$LAB" && expose kubernetes/bin/{etcd,helm,kubectl,kubelet,kube-{apiserver,controller-manager,scheduler}})
ln -sf ../helm3/bin/helm "$LAB/bin/helm3"
