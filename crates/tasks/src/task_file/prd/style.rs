//! The words that a file has for things, so that what is added reads like the rest.

use ralph_model::StoryId;
use ralph_model::plan::Story;
use serde_json::{Map, Value as Json, json};

use super::keys::{self, Field};
use crate::syntax::jsonc::{self, Member};

/// The conventions of some stories, of which an earlier one outweighs a later one.
pub struct Style<'a> {
    stories: Vec<Member<'a>>,
}

impl<'a> Style<'a> {
    pub fn new(stories: impl Iterator<Item = Member<'a>>) -> Self {
        Self {
            stories: stories.collect(),
        }
    }

    fn properties(&self) -> impl Iterator<Item = Member<'a>> {
        self.stories
            .iter()
            .flat_map(|story| jsonc::properties(story.value))
    }

    fn example(&self, field: Field) -> Option<Member<'a>> {
        self.stories.iter().find_map(|story| property(story, field))
    }

    /// Returns the file's key for `field`, or else the `usual` one.
    pub fn key(&self, field: Field, usual: &str) -> String {
        self.example(field)
            .map_or_else(|| self.spell(usual), |example| example.name().to_owned())
    }

    /// Returns a key in camel case, or in snake case if the file has only that.
    pub fn spell(&self, key: &str) -> String {
        let any_key = |has: fn(char) -> bool| self.properties().any(|p| p.name().contains(has));
        if any_key(char::is_uppercase) || !any_key(|c| c == '_') {
            return key.to_owned();
        }
        let snake = |c: char| match c.is_uppercase() {
            true => format!("_{}", c.to_lowercase()),
            false => c.to_string(),
        };
        key.chars().map(snake).collect()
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

    /// Returns a string, or an object like `{text, completed}` where the file's criteria are such.
    pub fn criterion(&self, text: &str) -> Json {
        let example = self
            .example(Field::Criteria)
            .and_then(|list| jsonc::members(list.value).next());
        let fields = || example.into_iter().flat_map(|it| keys::fields(it.value));
        let is_prose = |field| matches!(field, Field::Title(_) | Field::Description);
        let Some((_, prose)) = fields().find(|(field, _)| is_prose(*field)) else {
            return text.into();
        };
        let mut criterion = json!({ prose.name(): text });
        for (field, flag) in fields() {
            if field.is_marker() && flag.value.as_boolean_lit().is_some() {
                criterion[flag.name()] = false.into();
            }
        }
        criterion
    }

    /// Returns `story` as an object, with the markers of the first story as they stand.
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
        let criteria = story.criteria.iter().map(|text| self.criterion(text));
        put(Field::Title(0), "title", json!(story.title));
        put(Field::Description, "description", json!(story.description));
        put(Field::Criteria, "acceptanceCriteria", criteria.collect());
        put(
            Field::Dependencies,
            "dependsOn",
            self.ids(&story.depends_on),
        );
        if let Some(role) = &story.role {
            put(Field::Role, "role", role.as_str().into());
        }
        let first = self.stories.iter().take(1);
        for (field, marker) in first.flat_map(|story| keys::fields(story.value)) {
            if field.is_marker() {
                object.insert(marker.name().into(), jsonc::to_json(marker.value));
            }
        }
        object.into()
    }
}

/// Returns the property that `story` has for `field`. Any id or title stands for the others of its kind.
pub fn property<'a>(story: &Member<'a>, field: Field) -> Option<Member<'a>> {
    let kind = std::mem::discriminant(&field);
    keys::fields(story.value)
        .filter(|(other, _)| std::mem::discriminant(other) == kind)
        .min_by_key(|(other, _)| *other)
        .map(|(_, property)| property)
}
