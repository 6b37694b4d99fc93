"""The convolutions of published networks, in the order in which a forward pass runs them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

Pair = tuple[int, int]


@dataclass(frozen=True)
class Tensor:
    """One sample's activations, which are square in all of these networks."""

    channels: int
    size: int


@dataclass(frozen=True)
class Conv:
    source: Tensor
    result: Tensor
    window: Pair
    pad: Pair
    stride: int
    groups: int


@dataclass
class Net:
    """Records each convolution that a network's definition applies."""

    convs: list[Conv] = field(default_factory=list)

    def conv(
        self, x: Tensor, channels: int, window: int | Pair = 1, stride: int = 1, pad: int | None = None, groups: int = 1
    ) -> Tensor:
        """Without `pad`, the padding is half the window, which keeps the size at stride 1."""
        height, width = (window, window) if isinstance(window, int) else window
        pads = (height // 2, width // 2) if pad is None else (pad, pad)
        result = Tensor(channels, (x.size + 2 * pads[0] - height) // stride + 1)
        self.convs.append(Conv(x, result, (height, width), pads, stride, groups))
        return result

    def chain(self, x: Tensor, *steps: tuple[int, int | Pair]) -> Tensor:
        """Convolutions that keep the size, each given as its channels and window."""
        for channels, window in steps:
            x = self.conv(x, channels, window)
        return x

    def shrink(self, x: Tensor, channels: int) -> Tensor:
        """The Inception networks' unpadded 3x3 of stride 2."""
        return self.conv(x, channels, 3, stride=2, pad=0)

    def depthwise(self, x: Tensor, stride: int) -> Tensor:
        return self.conv(x, x.channels, 3, stride, groups=x.channels)


def pool(x: Tensor, window: int = 3, pad: int = 0) -> Tensor:
    """Pooling of stride 2."""
    return replace(x, size=(x.size + 2 * pad - window) // 2 + 1)


def concat(*branches: Tensor) -> Tensor:
    (size,) = {branch.size for branch in branches}
    return Tensor(sum(branch.channels for branch in branches), size)


IMAGE = Tensor(3, 224)
ROW7, COLUMN7, ROW3, COLUMN3 = (1, 7), (7, 1), (1, 3), (3, 1)


def alexnet(net: Net) -> None:
    x = pool(net.conv(IMAGE, 64, 11, stride=4, pad=2))
    net.chain(pool(net.conv(x, 192, 5)), (384, 3), (256, 3), (256, 3))


def vgg(depths: tuple[int, ...], net: Net) -> None:
    x = IMAGE
    for channels, depth in zip((64, 128, 256, 512, 512), depths, strict=True):
        x = pool(net.chain(x, *[(channels, 3)] * depth), 2)


def resnet_stem(net: Net, image: Tensor = IMAGE) -> Tensor:
    return pool(net.conv(image, 64, 7, stride=2), pad=1)


def basic_stage(net: Net, x: Tensor, width: int, depth: int, stride: int) -> Tensor:
    for step in [stride] + [1] * (depth - 1):
        y = net.conv(net.conv(x, width, 3, step), width, 3)
        x = y if y == x else net.conv(x, width, 1, step)
    return x


def basic_resnet(depths: tuple[int, ...], net: Net) -> None:
    x = resnet_stem(net)
    for stage, depth in enumerate(depths):
        x = basic_stage(net, x, 64 << stage, depth, 2 if stage else 1)


def bottleneck_resnet(depths: tuple[int, ...], net: Net, *, stride_on_3x3: bool = False) -> None:
    x = resnet_stem(net)
    for stage, depth in enumerate(depths):
        width = 64 << stage
        for step in [2 if stage else 1] + [1] * (depth - 1):
            first, second = (1, step) if stride_on_3x3 else (step, 1)
            y = net.conv(net.conv(net.conv(x, width, 1, first), width, 3, second), 4 * width)
            x = y if y == x else net.conv(x, 4 * width, 1, step)


def densenet(depths: tuple[int, ...], net: Net) -> None:
    growth = 32
    x = resnet_stem(net)
    for block, depth in enumerate(depths):
        if block:
            x = pool(net.conv(x, x.channels // 2), 2)
        for _ in range(depth):
            x = concat(x, net.chain(x, (4 * growth, 1), (growth, 3)))


def googlenet(net: Net) -> None:
    # For each module: 1x1, 3x3 reduce, 3x3, 5x5 reduce, 5x5 and the pool's projection.
    stages = [
        [(64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)],
        [
            (192, 96, 208, 16, 48, 64),
            (160, 112, 224, 24, 64, 64),
            (128, 128, 256, 24, 64, 64),
            (112, 144, 288, 32, 64, 64),
            (256, 160, 320, 32, 128, 128),
        ],
        [(256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)],
    ]
    x = net.chain(resnet_stem(net), (64, 1), (192, 3))
    for modules in stages:
        x = pool(x, pad=1)
        for one, reduce3, three, reduce5, five, projection in modules:
            x = concat(
                net.conv(x, one),
                net.chain(x, (reduce3, 1), (three, 3)),
                net.chain(x, (reduce5, 1), (five, 5)),
                net.conv(x, projection),
            )


def inception_stem(net: Net) -> Tensor:
    return net.conv(net.conv(net.shrink(Tensor(3, 299), 32), 32, 3, pad=0), 64, 3)


def fork(net: Net, x: Tensor, channels: int) -> Tensor:
    return concat(net.conv(x, channels, ROW3), net.conv(x, channels, COLUMN3))


def inception3(net: Net) -> None:
    x = pool(net.conv(net.conv(pool(inception_stem(net)), 80), 192, 3, pad=0))
    for projection in (32, 64, 64):
        x = concat(
            net.conv(x, 64),
            net.chain(x, (48, 1), (64, 5)),
            net.chain(x, (64, 1), (96, 3), (96, 3)),
            net.conv(x, projection),
        )
    x = concat(net.shrink(x, 384), net.shrink(net.chain(x, (64, 1), (96, 3)), 96), pool(x))
    for width in (128, 160, 160, 192):
        x = concat(
            net.conv(x, 192),
            net.chain(x, (width, 1), (width, ROW7), (192, COLUMN7)),
            net.chain(x, (width, 1), (width, COLUMN7), (width, ROW7), (width, COLUMN7), (192, ROW7)),
            net.conv(x, 192),
        )
    x = concat(
        net.shrink(net.conv(x, 192), 320),
        net.shrink(net.chain(x, (192, 1), (192, ROW7), (192, COLUMN7)), 192),
        pool(x),
    )
    for _ in range(2):
        x = concat(
            net.conv(x, 320),
            fork(net, net.conv(x, 384), 384),
            fork(net, net.chain(x, (448, 1), (384, 3)), 384),
            net.conv(x, 192),
        )


def inception4(net: Net) -> None:
    x = inception_stem(net)
    x = concat(pool(x), net.shrink(x, 96))
    x = concat(
        net.conv(net.conv(x, 64), 96, 3, pad=0),
        net.conv(net.chain(x, (64, 1), (64, ROW7), (64, COLUMN7)), 96, 3, pad=0),
    )
    x = concat(net.shrink(x, 192), pool(x))
    for _ in range(4):
        x = concat(
            net.conv(x, 96),
            net.chain(x, (64, 1), (96, 3)),
            net.chain(x, (64, 1), (96, 3), (96, 3)),
            net.conv(x, 96),
        )
    x = concat(net.shrink(x, 384), net.shrink(net.chain(x, (192, 1), (224, 3)), 256), pool(x))
    for _ in range(7):
        x = concat(
            net.conv(x, 384),
            net.chain(x, (192, 1), (224, ROW7), (256, COLUMN7)),
            net.chain(x, (192, 1), (192, ROW7), (224, COLUMN7), (224, ROW7), (256, COLUMN7)),
            net.conv(x, 128),
        )
    x = concat(
        net.shrink(net.conv(x, 192), 192),
        net.shrink(net.chain(x, (256, 1), (256, ROW7), (320, COLUMN7)), 320),
        pool(x),
    )
    for _ in range(3):
        x = concat(
            net.conv(x, 256),
            fork(net, net.conv(x, 384), 256),
            fork(net, net.chain(x, (384, 1), (448, ROW3), (512, COLUMN3)), 256),
            net.conv(x, 256),
        )


def mobilenet(net: Net) -> None:
    x = net.conv(IMAGE, 32, 3, stride=2)
    blocks = [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5, (1024, 2), (1024, 1)]
    for channels, stride in blocks:
        x = net.conv(net.depthwise(x, stride), channels)


def shufflenet2(net: Net) -> None:
    x = pool(net.conv(IMAGE, 24, 3, stride=2), pad=1)
    for channels, depth in ((176, 4), (352, 8), (704, 4)):
        half = channels // 2
        left = net.conv(net.depthwise(x, 2), half)
        right = net.conv(net.depthwise(net.conv(x, half), 2), half)
        for _ in range(depth - 1):
            right = net.conv(net.depthwise(net.conv(right, half), 1), half)
        x = concat(left, right)
    net.conv(x, 1024)


def ssd(net: Net) -> None:
    x = resnet_stem(net, Tensor(3, 300))
    for width, depth, stride in ((64, 3, 1), (128, 4, 2), (256, 6, 1)):
        x = basic_stage(net, x, width, depth, stride)
    features = [x]
    for middle, channels, stride, pad in ((256, 512, 2, 1),) * 2 + ((128, 256, 2, 1),) + ((128, 256, 1, 0),) * 2:
        features.append(net.conv(net.conv(features[-1], middle), channels, 3, stride, pad))
    coordinates, classes = 4, 81
    for feature, boxes in zip(features, (4, 6, 6, 6, 4, 4), strict=True):
        net.conv(feature, boxes * (coordinates + classes), 3)


@dataclass(frozen=True)
class Network:
    title: str
    define: Callable[[Net], None]

    def convs(self) -> list[Conv]:
        net = Net()
        self.define(net)
        return net.convs


NETWORKS = {
    "Alexnet_v1": Network("AlexNet in one tower (Krizhevsky, 2014), with torchvision's widths", alexnet),
    "Densenet_v1": Network("DenseNet-169 (Huang et al., 2017)", partial(densenet, (6, 12, 32, 32))),
    "Densenet201_v1": Network("DenseNet-201 (Huang et al., 2017)", partial(densenet, (6, 12, 48, 32))),
    "Googlenet_v1": Network("GoogLeNet (Szegedy et al., 2015), without auxiliary classifiers", googlenet),
    "Inception3_v1": Network("Inception-v3 (Szegedy et al., 2016), without the auxiliary classifier", inception3),
    "Inception4_v1": Network("Inception-v4 (Szegedy et al., 2017), without the auxiliary classifier", inception4),
    "Mobilenet_v1": Network("MobileNet 1.0-224 (Howard et al., 2017)", mobilenet),
    "Resnet18_v1": Network("ResNet-18 (He et al., 2016)", partial(basic_resnet, (2, 2, 2, 2))),
    "Resnet34_v1": Network("ResNet-34 (He et al., 2016)", partial(basic_resnet, (3, 4, 6, 3))),
    "Resnet50_v1": Network("ResNet-50 (He et al., 2016)", partial(bottleneck_resnet, (3, 4, 6, 3))),
    "Resnet50_v1.5": Network(
        "ResNet-50 (He et al., 2016), with the stride on the 3x3 layers",
        partial(bottleneck_resnet, (3, 4, 6, 3), stride_on_3x3=True),
    ),
    "Resnet101_v1": Network("ResNet-101 (He et al., 2016)", partial(bottleneck_resnet, (3, 4, 23, 3))),
    "Resnet152_v1": Network("ResNet-152 (He et al., 2016)", partial(bottleneck_resnet, (3, 8, 36, 3))),
    "Resnet152_v2": Network(
        "Pre-activation ResNet-152 (He et al., 2016), whose convolutions are those of v1",
        partial(bottleneck_resnet, (3, 8, 36, 3)),
    ),
    "Shufflenet_v2": Network("ShuffleNet V2 1.5x (Ma et al., 2018)", shufflenet2),
    "SSD_v1": Network("SSD300 (Liu et al., 2016) on ResNet-34 for COCO, with box and class heads fused", ssd),
    "VGG11_v1": Network("VGG-11 (Simonyan and Zisserman, 2015)", partial(vgg, (1, 1, 2, 2, 2))),
    "VGG16_v1": Network("VGG-16 (Simonyan and Zisserman, 2015)", partial(vgg, (2, 2, 3, 3, 3))),
    "VGG19_v1": Network("VGG-19 (Simonyan and Zisserman, 2015)", partial(vgg, (2, 2, 4, 4, 4))),
}
