//! The words that a file has for things, so that what is added reads like the rest.

use jsonc_parser::ast::ObjectProp;
use ralph_model::StoryId;
use ralph_model::plan::Story;
use serde_json::{Map, Value as Json};

use super::keys::Field;
use crate::syntax::jsonc::{self, Member};

/// Learnt from the stories, of which an earlier one outweighs a later one.
pub struct Style<'a> {
    stories: Vec<Member<'a>>,
}

impl<'a> Style<'a> {
    pub fn new(stories: impl Iterator<Item = Member<'a>>) -> Self {
        Self {
            stories: stories.collect(),
        }
    }

    fn properties(&self) -> impl Iterator<Item = &'a ObjectProp<'a>> {
        self.stories
            .iter()
            .flat_map(|story| jsonc::properties(story.value))
    }

    fn example(&self, field: Field) -> Option<&'a ObjectProp<'a>> {
        self.stories.iter().find_map(|story| property(story, field))
    }

    /// The file's key for `field`, or else the `usual` one.
    pub fn key(&self, field: Field, usual: &str) -> String {
        self.example(field).map_or_else(
            || self.spell(usual),
            |example| example.name.as_str().to_owned(),
        )
    }

    /// A key in camel case, or in snake case if the file has only that.
    pub fn spell(&self, key: &str) -> String {
        let any_key =
            |has: fn(char) -> bool| self.properties().any(|p| p.name.as_str().contains(has));
        if any_key(char::is_uppercase) || !any_key(|c| c == '_') {
            return key.to_owned();
        }
        let snake = |c: char| {
            c.is_uppercase()
                .then_some('_')
                .into_iter()
                .chain(c.to_lowercase())
        };
        key.chars().flat_map(snake).collect()
    }

    pub fn id(&self, id: &StoryId) -> Json {
        let has_numbers = self
            .example(Field::Id(0))
            .is_some_and(|id| id.value.as_number_lit().is_some());
        let number = id
            .as_str()
            .parse::<u32>()
            .ok()
            .filter(|n| has_numbers && n.to_string() == id.as_str());
        number.map_or_else(|| id.as_str().into(), Json::from)
    }

    pub fn ids(&self, ids: &[StoryId]) -> Json {
        ids.iter().map(|id| self.id(id)).collect()
    }

    /// A string, or an object like `{text, completed}` where the file's criteria are such.
    pub fn criterion(&self, text: &str) -> Json {
        let example = self
            .example(Field::Criteria)
            .and_then(|list| jsonc::members(&list.value).next());
        let keys = example.map_or(&[][..], |example| jsonc::properties(example.value));
        let is_prose = |p: &&ObjectProp| {
            matches!(
                Field::of(p.name.as_str()),
                Field::Title(_) | Field::Description
            )
        };
        let Some(prose) = keys.iter().find(is_prose) else {
            return text.into();
        };
        let flags = keys
            .iter()
            .filter(|p| p.value.as_boolean_lit().is_some() && is_marker(p));
        let flags = flags.map(|flag| (flag.name.as_str(), Json::Bool(false)));
        std::iter::once((prose.name.as_str(), text.into()))
            .chain(flags)
            .collect()
    }

    /// `story` as an object, with the markers of the first story as they stand.
    pub fn story(&self, story: &Story) -> Json {
        let mut object = Map::new();
        let mut put = |field, usual, value: Json| {
            let is_empty = value == "" || value.as_array().is_some_and(Vec::is_empty);
            if !is_empty || self.example(field).is_some() {
                object.insert(self.key(field, usual), value);
            }
        };
        if self.example(Field::Id(0)).is_some()
            || self.stories.iter().any(|story| story.key.is_none())
        {
            put(Field::Id(0), "id", self.id(&story.id));
        }
        put(Field::Title(0), "title", story.title.as_str().into());
        put(
            Field::Description,
            "description",
            story.description.as_str().into(),
        );
        put(
            Field::Criteria,
            "acceptanceCriteria",
            story.criteria.iter().map(|c| self.criterion(c)).collect(),
        );
        put(
            Field::Dependencies,
            "dependsOn",
            self.ids(&story.depends_on),
        );
        if let Some(role) = &story.role {
            put(Field::DaemonKind, "role", role.as_str().into());
        }
        let first = self
            .stories
            .first()
            .map_or(&[][..], |story| jsonc::properties(story.value));
        let markers = first.iter().filter(|property| is_marker(property));
        object.extend(markers.map(|marker| {
            (
                marker.name.as_str().to_owned(),
                jsonc::to_json(&marker.value),
            )
        }));
        object.into()
    }
}

/// The property that `story` has for `field`. Any id or title stands for the others of its kind.
pub fn property<'a>(story: &Member<'a>, field: Field) -> Option<&'a ObjectProp<'a>> {
    let kind = std::mem::discriminant(&field);
    let all = jsonc::properties(story.value)
        .iter()
        .map(|p| (Field::of(p.name.as_str()), p));
    let alike = all.filter(|(other, _)| std::mem::discriminant(other) == kind);
    alike
        .min_by_key(|(other, _)| *other)
        .map(|(_, property)| property)
}

fn is_marker(property: &ObjectProp) -> bool {
    Field::of(property.name.as_str()).is_marker()
}
