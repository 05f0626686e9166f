//! The fields of a line that `otf2-print` writes.

/// A line or the rest of one, such as `LOCATION 7 Name: "Master thread" <93>, Type: CPU_THREAD,
/// Group: "Process" <0>`.
#[derive(Clone, Copy)]
pub struct Line<'a>(pub &'a str);

impl<'a> Line<'a> {
    pub fn record(self) -> &'a str {
        self.0.split_whitespace().next().unwrap_or_default()
    }

    /// A number before the fields; the record's name is column 0.
    pub fn column(self, index: usize) -> u64 {
        let column = self.0.split_whitespace().nth(index);
        column.and_then(|n| n.parse().ok()).expect(self.0)
    }

    /// What follows `label` and a blank.
    pub fn after(self, label: &str) -> Self {
        Self(self.0.split_once(label).expect(self.0).1.trim_start())
    }

    /// Gives the text up to the next comma.
    pub fn word(self) -> &'a str {
        self.0.split([',', ')']).next().unwrap()
    }

    pub fn number(self) -> u64 {
        self.word().parse().expect(self.0)
    }

    /// The `name` of the next `"name" <id>`.
    pub fn name(self) -> String {
        let (_, name) = self.0.split_once('"').expect(self.0);
        name.split_once("\" <").expect(self.0).0.to_owned()
    }

    /// The `id` of the next `"name" <id>`.
    pub fn id(self) -> u64 {
        let id = self.after("\" <").0.split('>').next();
        id.and_then(|id| id.parse().ok()).expect(self.0)
    }

    /// Each `("name" <id>; TYPE; value)` as its name and value.
    pub fn attributes(self) -> impl Iterator<Item = (String, String)> {
        self.0.split("), (").map(|attribute| {
            let value = Line(attribute).after(";").after(";");
            let value = match value.0.starts_with('"') {
                true => value.name(),
                false => value.word().to_owned(),
            };
            (Line(attribute).name(), value)
        })
    }
}
