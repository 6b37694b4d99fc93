//! What the docs say of the project's own shape.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Sandbox, repo};

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.is_file().then(|| path.to_owned())),
    }
}

/// The top-level modules that a file names, outside its tests.
fn imports(code: &str) -> BTreeSet<&str> {
    let code = code.split("#[cfg(test)]").next().unwrap();
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.map(|path| path.trim().split(|c: char| !c.is_ascii_lowercase()).next().unwrap()).collect()
}

#[test]
fn imports_follow_the_layers_and_the_first_is_pure() {
    let page = fs::read_to_string(repo("docs/architecture.md")).unwrap();
    let layers: Vec<Vec<&str>> = ["| Pure ", "| Edges ", "| Flows ", "| Front "]
        .map(|start| page.lines().find(|line| line.starts_with(start)).unwrap().split('`').skip(1).step_by(2).collect())
        .into();
    let layer_of = |module: &str| layers.iter().position(|layer| layer.contains(&module));
    let root = PathBuf::from(repo("harness/src"));
    let mut checked = 0;
    for file in sources(&root).into_iter().filter(|file| file.extension().is_some_and(|ending| ending == "rs")) {
        let module = Path::new(file.strip_prefix(&root).unwrap().iter().next().unwrap()).file_stem().unwrap();
        if ["lib", "bin", "damage"].iter().any(|name| module == *name) || file.ends_with("tests.rs") {
            continue;
        }
        let own = layer_of(module.to_str().unwrap()).unwrap_or_else(|| panic!("the page lacks {module:?}"));
        let code = fs::read_to_string(&file).unwrap();
        for imported in imports(&code) {
            assert!(layer_of(imported).is_none_or(|layer| layer <= own), "{file:?} imports {imported}");
            checked += 1;
        }
        let product = code.split("#[cfg(test)]").next().unwrap();
        let outside = ["std::fs", "std::process", "std::env", "::now()", "sqlx"];
        assert!(own > 0 || !outside.iter().any(|word| product.contains(word)), "{file:?} is not pure");
        assert!(own != 2 || !product.contains("println!"), "{file:?} prints");
    }
    assert!(checked > 300);
}

/// The help of a command, and of every command under it.
fn help_pages(sandbox: &Sandbox, command: &str) -> Vec<String> {
    let page = sandbox.run(&format!("{command} -h")).exits(0).stdout;
    let listed = page.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let inner = listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    inner.flat_map(|name| help_pages(sandbox, &format!("{command} {name}"))).chain([page.clone()]).collect()
}

#[test]
fn every_command_has_an_example_and_the_table_has_exactly_the_options() {
    let pages = help_pages(&Sandbox::new(), "");
    assert!(pages.len() > 35);
    pages.iter().for_each(|page| assert!(page.contains("\nExample"), "{page}"));
    let name = |text: &str| text.split([' ', '=', '`']).next().unwrap().to_owned();
    let lines = pages.iter().flat_map(|page| page.lines()).filter(|line| line.trim_start().starts_with('-'));
    let mut offered: BTreeSet<String> = lines.filter_map(|line| Some(name(line.split_once("--")?.1))).collect();
    offered.retain(|option| !["help", "version"].contains(&option.as_str()));
    let table = fs::read_to_string(repo("docs/options.md")).unwrap();
    let cells = table.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());
    assert_eq!(offered, cells.flat_map(|cell| cell.split("`--").skip(1)).map(name).collect());
}

#[test]
fn every_link_between_the_pages_leads_somewhere() {
    let pages = ["README.md", "baselines/README.md", "tests/rigs/README.md", "docs"];
    let pages = pages.iter().flat_map(|path| sources(Path::new(&repo(path))));
    let anchor = |heading: &str| {
        heading.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    for page in pages.filter(|page| page.extension().is_some_and(|ending| ending == "md")) {
        for link in fs::read_to_string(&page).unwrap().split("](").skip(1).map(|rest| rest.split(')').next().unwrap()) {
            if link.starts_with("https:") {
                continue;
            }
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{page:?}: {link}");
            let text = fs::read_to_string(target).unwrap_or_default();
            let mut headings = text.lines().filter_map(|line| line.strip_prefix('#')?.split_once(' '));
            assert!(section.is_empty() || headings.any(|(_, heading)| anchor(heading) == section), "{page:?}: {link}");
        }
    }
}
