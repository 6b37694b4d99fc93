//! The copies of `suites/` and `recurrent_cfgs/` that the binary carries, as stems and texts in name order.

pub const SUITES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/suites.rs"));
pub const RECURRENT: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/recurrent_cfgs.rs"));

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suite::{self, Suite};

    fn named(name: &str) -> Suite {
        suite::parse(name, SUITES.iter().find(|(stem, _)| *stem == name).unwrap().1).0
    }

    #[test]
    fn generated_suites_are_clean_and_canonical() {
        let generated = SUITES.iter().chain(RECURRENT).filter(|(_, text)| text.contains("generate_suites.py"));
        assert!(generated.clone().count() > 66);
        for (name, text) in generated {
            let (suite, findings) = suite::parse(name, text);
            assert_eq!([findings, suite::lint(&suite)].concat(), [], "{name}");
            let lines: Vec<&str> = text.lines().collect();
            for layer in &suite.layers {
                assert_eq!(lines[layer.line - 1], format!("./bin/{}", layer.problem));
            }
        }
    }

    /// Convolution layers, and billions of multiply-adds an image as the models' authors and torchvision give them.
    #[test]
    fn models_have_their_published_depth_and_cost() {
        for (name, depth, billions) in [
            ("Resnet18_v1_FP32_BS1", 20, 1.81),
            ("Resnet34_v1_FP32_BS1", 36, 3.66),
            ("Resnet50_v1_FP32_BS128", 53, 3.8),
            ("Resnet50_v1.5_FP32_BS1", 53, 4.09),
            ("Resnet101_v1_FP32_BS128", 104, 7.6),
            ("Resnet152_v1_FP32_BS256", 155, 11.3),
            ("Densenet_v1_FP32_BS256", 168, 3.36),
            ("Densenet201_v1_FP32_BS256", 200, 4.29),
            ("Inception3_v1_FP32_BS128", 94, 5.71),
            ("Mobilenet_v1_FP32_BS1", 27, 0.569),
            ("Shufflenet_v2_FP16_BS128", 56, 0.299),
            ("VGG16_v1_FP32_BS4", 13, 15.47),
            ("VGG19_v1_FP32_BS128", 16, 19.63),
        ] {
            let suite = named(name);
            let forward = suite.layers.iter().filter(|layer| layer.problem.direction.bit() == 1);
            assert_eq!(forward.clone().map(|layer| layer.count).sum::<u32>(), depth, "{name}");
            assert_eq!(suite.layers.iter().map(|layer| layer.count).sum::<u32>(), 3 * depth - 1, "{name}");
            let flops: f64 = forward.map(|layer| layer.problem.shape.flops() * f64::from(layer.count)).sum();
            let ours = flops / 2e9 / f64::from(suite.layers[0].problem.shape.batch());
            assert!((ours / billions - 1.0).abs() < 0.02, "{name}: {ours}");
        }
    }
}
