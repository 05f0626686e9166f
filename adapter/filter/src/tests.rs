use proptest::prelude::*;

use super::*;

const FILE: &str = "\
# Größe matters.
SCOREP_FILE_NAMES_BEGIN
  EXCLUDE */vendor/*
SCOREP_FILE_NAMES_END
SCOREP_REGION_NAMES_BEGIN
  EXCLUDE tiny* größe operator\\ new  # three rules
          MANGLED _Z3dot*
  INCLUDE tiny_but_slow vendored
SCOREP_REGION_NAMES_END
";

fn function(symbol: &str, file: &str) -> Region {
    Region {
        file: Some(file.to_owned()),
        ..Region::function(symbol, Role::Function)
    }
}

fn rules(bytes: &[u8]) -> String {
    let filter: Filter = parser::decode(bytes).parse().unwrap();
    format!("{:?}", (filter.files, filter.names))
}

#[test]
fn the_last_matching_rule_wins_but_cannot_bring_back_a_file() {
    let filter: Filter = FILE.parse().unwrap();
    let excludes = |symbol, file| filter.excludes(&function(symbol, file));
    for symbol in ["tiny", "tiny_helper", "größe", "operator new", "_Z3dotPfS_"] {
        assert!(excludes(symbol, "a.c"), "{symbol}");
    }
    for symbol in ["tiny_but_slow", "main", "three", "dot"] {
        assert!(!excludes(symbol, "a.c"), "{symbol}");
    }
    assert!(excludes("vendored", "/src/vendor/deep/b.c"));
}

#[test]
fn file_rules_spare_calls_and_kernels_and_no_rule_touches_copies() {
    let files: Filter = "SCOREP_FILE_NAMES_BEGIN EXCLUDE *".parse().unwrap();
    let names: Filter = "SCOREP_REGION_NAMES_BEGIN EXCLUDE *".parse().unwrap();
    let verdicts = |role| {
        let region = Region {
            role,
            ..function("f", "Level Zero")
        };
        [&files, &names].map(|filter| filter.excludes(&region))
    };
    assert_eq!(verdicts(Role::Function), [true, true]);
    assert_eq!(verdicts(Role::Call), [false, true]);
    assert_eq!(verdicts(Role::Kernel), [false, true]);
    assert_eq!(verdicts(Role::Copy), [false, false]);
}

#[test]
fn files_as_people_save_them_give_the_same_rules() {
    let clean = rules(FILE.as_bytes());
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{FILE}")
            .encode_utf16()
            .flat_map(unit)
            .collect()
    };
    for variant in [
        format!("\u{feff}{FILE}").into_bytes(),
        FILE.replace('\n', "\r\n").into_bytes(),
        FILE.replace('\n', "\r").into_bytes(),
        FILE.replace("  ", "\t").into_bytes(),
        FILE.replace("  ", "\u{a0}").into_bytes(),
        FILE.trim_end().into(),
        [b"# Gr\xf6\xdfe, in Latin-1 ", FILE.as_bytes()].concat(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        assert_eq!(rules(&variant), clean);
    }
}

#[test]
fn an_error_names_line_and_cause() {
    for (text, message) in [
        (
            "\n\nEXCLUDE f",
            "line 3: expected SCOREP_REGION_NAMES_BEGIN or SCOREP_FILE_NAMES_BEGIN, found \"EXCLUDE\"",
        ),
        (
            "SCOREP_REGION_NAMES_BEGIN\r\nexclude f",
            "line 2: expected EXCLUDE or INCLUDE before \"exclude\"",
        ),
        (
            "SCOREP_REGION_NAMES_BEGIN MANGLED",
            "line 1: expected EXCLUDE or INCLUDE before \"MANGLED\"",
        ),
        (
            "SCOREP_FILE_NAMES_BEGIN EXCLUDE MANGLED",
            "line 1: MANGLED is for region names, not for file names",
        ),
        (
            "SCOREP_FILE_NAMES_BEGIN\nSCOREP_REGION_NAMES_END",
            "line 2: expected SCOREP_FILE_NAMES_END before SCOREP_REGION_NAMES_END",
        ),
        (
            "SCOREP_REGION_NAMES_BEGIN EXCLUDE a \\\r\nb",
            "line 1: a backslash cannot continue a line",
        ),
    ] {
        assert_eq!(text.parse::<Filter>().unwrap_err().to_string(), message);
    }
}

#[test]
fn a_pattern_in_another_encoding_is_refused_and_not_left_to_match_nothing() {
    let text = parser::decode(b"SCOREP_REGION_NAMES_BEGIN\nEXCLUDE gr\xf6\xdfe");
    let error = text.parse::<Filter>().unwrap_err().to_string();
    assert!(
        error.starts_with("line 2:") && error.ends_with("is not text in UTF-8"),
        "{error}"
    );
}

#[test]
fn an_endless_file_is_refused() {
    assert!(matches!(
        Filter::load("/dev/zero".as_ref()),
        Err(FilterError::TooLarge(_))
    ));
}

#[test]
fn a_rule_matches_the_name_that_score_p_gives_with_any_compiler() {
    let excludes = |pattern: &str, region: &Region| {
        let filter: Filter = format!("SCOREP_REGION_NAMES_BEGIN EXCLUDE {pattern}")
            .parse()
            .unwrap();
        filter.excludes(region)
    };
    let dot = Region::function("_ZN6Solver3dotERK3Veci", Role::Function);
    for pattern in [
        r"double\ Solver::dot(const\ Vec&,\ int)",
        r"double\ Solver::d*",
        "Solver::dot*",
    ] {
        assert!(excludes(pattern, &dot), "{pattern}");
    }
    for pattern in [
        r"double\ Solver::dot()",
        r"double\ Solver::dot(const\ Vec&,\ float)",
        r"double\ Solver::dot(std::map<int>&,\ int)",
        r"int\ dot(A,\ int)",
        r"double\ *",
        r"int\ Solver::dot(A,\ B,\ C)",
    ] {
        assert!(!excludes(pattern, &dot), "{pattern}");
    }
    let relax = Region {
        symbol: Some("solver_mp_relax_".to_owned()),
        ..Region::new("solver::relax", Role::Function)
    };
    assert!(
        ["solver::relax", "solver_mp_relax_", "solver_mp_*"]
            .iter()
            .all(|it| excludes(it, &relax))
    );
    assert!(!excludes("*_*", &relax));
}

#[test]
fn rules_that_never_match_are_named_even_if_others_are_only_overruled() {
    let filter: Filter = "SCOREP_REGION_NAMES_BEGIN\nEXCLUDE a* b\nINCLUDE ab"
        .parse()
        .unwrap();
    let mut matched = Vec::new();
    for _ in 0..2 {
        assert!(!filter.apply(&Region::new("ab", Role::Function), |it| matched.push(it)));
    }
    assert_eq!(matched, [2, 0]);
    let sentence = filter.describe_unmatched(|it| matched.contains(&it));
    assert_eq!(
        sentence.unwrap(),
        "these rules of the filter matched nothing: b (line 2)"
    );
}

proptest! {
    #![proptest_config(zescore_seeded::config(512))]

    #[test]
    fn the_pattern_for_a_name_matches_it_and_nothing_longer(name in r"[a-c *?#\[\]\\\t<>!é\n\r\x00\u{a0}\u{feff}\u{fffd}\u{2028}]{1,12}|EXCLUDE") {
        let text = format!("SCOREP_REGION_NAMES_BEGIN EXCLUDE {}\n", Filter::pattern_for(&name));
        let filter: Filter = text.parse().unwrap();
        prop_assert!(filter.excludes(&Region::new(&name, Role::Function)));
        prop_assert!(!filter.excludes(&Region::new(&(name + "a"), Role::Function)));
    }

    #[test]
    fn no_text_makes_the_parser_panic(text in r"(SCOREP_REGION_NAMES_BEGIN |EXCLUDE |[\\# \n\r\u{a0}é]|.){0,20}") {
        if let Ok(filter) = text.parse::<Filter>() {
            let again: Filter = filter.text().parse().unwrap();
            prop_assert_eq!(format!("{:?}", again), format!("{:?}", filter));
        }
    }
}

#[test]
fn a_rule_for_a_template_as_gcc_prints_it_matches_that_instance_alone() {
    let instances = [
        (
            "_ZN2ns3sumIdEET_PKS1_m",
            "T ns::sum(const T*, size_t) [with T = double; size_t = long unsigned int]",
        ),
        (
            "_ZN2ns3sumIlEET_PKS1_m",
            "T ns::sum(const T*, size_t) [with T = long int; size_t = long unsigned int]",
        ),
        (
            "_ZN2ns3VecIiLi3EE3addEi",
            "void ns::Vec<T, N>::add(T) [with T = int; int N = 3]",
        ),
        (
            "_ZN2ns3VecIiLi30EE3addEi",
            "void ns::Vec<T, N>::add(T) [with T = int; int N = 30]",
        ),
        (
            "_ZNK2ns3VecIiLi3EE2asIfEET_v",
            "U ns::Vec<T, N>::as() const [with U = float; T = int; int N = 3]",
        ),
        (
            "_Z4tileIfLm8EEvv",
            "void tile() [with T = float; long unsigned int N = 8]",
        ),
        (
            "_Z4tileIfLm16EEvv",
            "void tile() [with T = float; long unsigned int N = 16]",
        ),
    ];
    assert_each_matches_its_own(&instances);
    let excluded_by = |pattern| excluded_by(pattern, &instances);
    assert_eq!(excluded_by(r"void\ tile<float,\ 8ul>()"), [instances[5].0]);
    for pattern in [r"T\ ns::sum*", r"T\ ns::sum(*"] {
        assert_eq!(excluded_by(pattern), [instances[0].0, instances[1].0]);
    }
}

/// The declarations are those that Score-P 8.4 gave with GCC 12.
#[test]
fn a_template_argument_may_be_a_class_a_pack_or_a_lambda() {
    assert_each_matches_its_own(&[
        (
            "_Z5applyIZ4stepvEUliE_EviRKT_",
            "void apply(int, const F&) [with F = step()::<lambda(int)>]",
        ),
        (
            "_Z5applyIZ4haloPdEUliE_EviRKT_",
            "void apply(int, const F&) [with F = halo(double*)::<lambda(int)>]",
        ),
        ("_Z4copyI4GridET_S1_", "T copy(T) [with T = Grid]"),
        ("_Z4copyI4MeshET_S1_", "T copy(T) [with T = Mesh]"),
        ("_Z4passIR4GridEvOT_", "void pass(T&&) [with T = Grid&]"),
        ("_Z4passI4MeshEvOT_", "void pass(T&&) [with T = Mesh]"),
        (
            "_Z3allIJidEEvDpT_",
            "void all(A ...) [with A = {int, double}]",
        ),
        ("_Z3allIJlEEvDpT_", "void all(A ...) [with A = {long int}]"),
        ("_Z3allIJEEvDpT_", "void all(A ...) [with A = {}]"),
    ]);
}

#[test]
fn a_rule_for_a_declaration_matches_no_other_overload() {
    assert_each_matches_its_own(&[
        ("_Z3seti", "void set(int)"),
        ("_Z3setj", "void set(unsigned int)"),
        ("_Z3setii", "void set(int, int)"),
        ("_Z3setd", "void set(double)"),
        ("_Z3setPd", "void set(double*)"),
        ("_Z3setRK1V", "void set(const V&)"),
        ("_Z3setRK1W", "void set(const W&)"),
        ("_Z3setRK1Vi", "void set(const V&, int)"),
        ("_Z6volumePKdm", "Real_t volume(const Real_t*, size_t)"),
        ("_ZN1V3getEv", "double V::get()"),
        ("_ZNK1V3getEv", "double V::get() const"),
        ("_ZN1VclEi", "double V::operator()(int)"),
        ("_ZN1VclEii", "double V::operator()(int, int)"),
        ("_ZNK1VgtERKS_", "bool V::operator>(const V&) const"),
        ("_ZN1VC2ERKS_", "V::V(const V&)"),
        (
            "_ZN3VecIiLi3EED2Ev",
            "Vec<T, N>::~Vec() [with T = int; int N = 3]",
        ),
        ("_Z2mkB5cxx11i", "std::string mk(int)"),
        ("_Z2idIPlET_S1_", "T id(T) [with T = long int*]"),
        ("main", "int main(int, char**)"),
    ]);
}

/// The declaration of each function has to match its symbol, and no other.
fn assert_each_matches_its_own(functions: &[(&str, &str)]) {
    for (symbol, declaration) in functions {
        assert_eq!(
            excluded_by(&Filter::pattern_for(declaration), functions),
            [*symbol]
        );
    }
}

fn excluded_by<'a>(pattern: &str, functions: &[(&'a str, &str)]) -> Vec<&'a str> {
    let filter: Filter = format!("SCOREP_REGION_NAMES_BEGIN EXCLUDE {pattern}")
        .parse()
        .unwrap();
    let symbols = functions.iter().map(|it| it.0);
    symbols
        .filter(|it| filter.excludes(&Region::function(it, Role::Function)))
        .collect()
}
