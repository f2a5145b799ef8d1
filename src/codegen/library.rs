//! The files of `c/`, and which of them a program needs.

macro_rules! embedded {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("c/", $name)))),*] };
}

/// A `.h` file goes into the header that all units share, and a `.c` file into the unit of its kernel.
const FILES: &[(&str, &str)] = embedded![
    "average_pool.c",
    "bytes.h",
    "carry.c",
    "column_sums.c",
    "conv.c",
    "conv.h",
    "conv_transpose.c",
    "copy.c",
    "cortex_add.c",
    "cortex_conv.c",
    "cortex_depthwise.c",
    "cortex_dsp.h",
    "cortex_filter.h",
    "cortex_helium.h",
    "cortex_m0.h",
    "cortex_m3.h",
    "cortex_scalar.h",
    "cortex_two_pixels.h",
    "depthwise.c",
    "direct_conv.c",
    "dynamic_quantize.c",
    "filter.h",
    "fixed_point.h",
    "fourier.c",
    "functions.h",
    "half_conv.c",
    "halves.h",
    "indexed_copy.c",
    "integer_bilinear.h",
    "integer_conv.c",
    "integer_curve.c",
    "integer_filter.h",
    "integer_lanes.h",
    "integer_map.h",
    "integer_matmul.c",
    "integer_pool.h",
    "integers.h",
    "interpolate.c",
    "label_encoder.c",
    "lanes.h",
    "local_response.c",
    "map.h",
    "matmul.c",
    "max_pool.c",
    "messages.h",
    "nearest.c",
    "normalize.c",
    "offset_bytes.h",
    "pairs.h",
    "pool.h",
    "quantized_conv.c",
    "quantized_depthwise.c",
    "quantized_filter.h",
    "quantized_pool.c",
    "quantized_tile.h",
    "read_rows.c",
    "recurrent.h",
    "resample.h",
    "row_source.h",
    "run_table.c",
    "running_sum.c",
    "runtime.h",
    "self_test.c",
    "softmax.c",
    "suppress.c",
    "tile.h",
    "top_k.c",
    "transpose.c",
    "tree_base.c",
    "tree_class.c",
    "tree_keys.h",
    "tree_scores.h",
    "tree_walk.h",
    "trees.h",
    "unit_length.c",
    "vectors.h",
    "walk.h",
    "window.h",
];

fn text(name: &str) -> &'static str {
    FILES.iter().find(|file| file.0 == name).unwrap_or_else(|| panic!("`{name}` is not embedded")).1
}

fn included(line: &str) -> Option<&str> {
    line.strip_prefix("#include \"")?.strip_suffix('"')
}

/// A file without the lines that tie it to the others.
pub(super) fn body(name: &str) -> String {
    let lines = text(name).lines().filter(|line| included(line).is_none() && *line != "#pragma once");
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// The headers that `files` are or include, each after those that it includes itself.
pub(super) fn headers(files: impl IntoIterator<Item = &'static str>) -> Vec<&'static str> {
    fn visit(name: &'static str, found: &mut Vec<&'static str>) {
        if !found.contains(&name) {
            for header in text(name).lines().filter_map(included) {
                visit(header, found);
            }
            if name.ends_with(".h") {
                found.push(name);
            }
        }
    }
    let mut found = vec!["runtime.h"];
    for name in files {
        visit(name, &mut found);
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_follow_what_they_include() {
        assert_eq!(
            headers(["depthwise.c", "max_pool.c"]),
            ["runtime.h", "window.h", "filter.h", "halves.h", "vectors.h", "pool.h"]
        );
    }

    #[test]
    fn every_include_is_embedded() {
        let all = headers(FILES.iter().map(|file| file.0));
        assert_eq!(all.len(), FILES.iter().filter(|file| file.0.ends_with(".h")).count());
    }
}
