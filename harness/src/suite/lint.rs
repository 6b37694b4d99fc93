//! What a maintainer would want to know about a suite that does parse.

use super::{Finding, Layer, Severity, Suite};
use crate::error::Error;
use crate::problem::Shape;

/// Fewer problems than one layer has directions: a model's file that was probably cut short.
const FEWEST: usize = 3;

pub fn lint(suite: &Suite) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut warn = |odd: &dyn Fn(&Shape) -> bool, say: &dyn Fn(&Shape) -> String, help: &str| {
        let layers: Vec<&Layer> = suite.layers.iter().filter(|layer| odd(&layer.problem.shape)).collect();
        if let Some(first) = layers.first() {
            let cause = format!("{} ({} of {} problems)", say(&first.problem.shape), layers.len(), suite.layers.len());
            findings.push(Finding::new(Severity::Warning, Error::input(cause).at_line(first.line).help(help)));
        }
    };
    if let Some(batch) = suite.named_batch() {
        warn(
            &|shape| shape.batch() != batch,
            &|shape| format!("the file is named BS{batch} but holds batch {}", shape.batch()),
            "correct -n, or rename the file",
        );
    }
    if let Some(precision) = suite.named_precision() {
        warn(
            &|shape| shape.precision() != precision,
            &|shape| format!("the file is named {} but holds {}", precision.name(), shape.precision().name()),
            "correct the operation, or rename the file",
        );
    }
    warn(
        &|shape| shape.as_conv().is_some_and(|conv| conv.vector_length == 1 && conv.layouts != [conv.layouts[0]; 3]),
        &|_| "the three tensors have different layouts, which few solvers and databases cover".to_owned(),
        "the driver does not spread one layout flag to the others: set --in_layout, --fil_layout and --out_layout",
    );
    warn(
        &|shape| {
            let overhangs = |a: &crate::problem::Axis| {
                u64::from(a.dilation) * u64::from(a.filter - 1) >= u64::from(a.input) + 2 * u64::from(a.pad)
            };
            shape.as_conv().is_some_and(|conv| !conv.transposed && conv.axes.iter().any(overhangs))
        },
        &|_| "the filter is larger than the padded input".to_owned(),
        "check the sizes and the padding",
    );
    if suite.named_batch().is_some() && suite.layers.len() < FEWEST {
        warn(&|_| true, &|_| "this is very little for a model".to_owned(), "check that the file is not cut short");
    }
    findings
}
