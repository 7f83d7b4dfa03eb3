# Zalando Research's Fashion-MNIST: real labelled images, which the tests pad into CIFAR-10's layout.
. "$(dirname "$0")/common.bash"

unpack_debs fashion-mnist trixie dataset-fashion-mnist
